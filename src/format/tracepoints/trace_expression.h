#pragma once

#include <string>
#include <vector>

#include "format/tracepoints/tracepoint_format.h"

namespace reperf {

/// One of the C expressions in a tracepoint's print format.
struct TraceExpression {
  enum class Kind : u8 {
    number,
    /// A string literal.
    text,
    /// A name that means nothing to us, such as that of an enumerator.
    unknown_name,
    field,
    /// operands[0] is the index.
    element,
    field_length,
    /// `number` holds the mask of the bits that are kept.
    cast,
    /// `text` holds the operator.
    unary,
    binary,
    choice,
    /// The kernel's __print_ helpers. Those with a table have it in `names`, and `text` joins
    /// flags.
    symbolic,
    flags,
    hex,
    hex_string,
    array,
    bitmask,
  };

  Kind kind = Kind::number;
  u64 number = 0;
  std::string text;
  const TraceField* field = nullptr;
  std::vector<TraceExpression> operands;
  std::vector<std::pair<u64, std::string>> names;

  /// Its value for a sample. Arithmetic is on unsigned 64-bit numbers, and division by 0 gives 0.
  [[nodiscard]] u64 evaluate(Bytes data, ByteOrder order) const;
};

/// The printf pattern and then its arguments; nothing if the text has anything that we cannot
/// evaluate. The result points to the format's fields.
std::optional<std::vector<TraceExpression>> parse_print_format(const TracepointFormat& format,
                                                               u32 long_size);

}  // namespace reperf
