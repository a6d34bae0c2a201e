#pragma once

#include <functional>

#include "format/tracepoints/printf_pattern.h"
#include "format/tracepoints/trace_expression.h"
#include "format/tracepoints/tracing_data.h"

namespace reperf {

/// Writes a kernel function's name, with the offset if asked to. False if the address has none.
using KernelNamer = std::function<bool(TextBuffer& out, Address address, bool with_offset)>;

/// Turns one tracepoint's raw data into the text that its print format describes. Any thread may
/// use it; the catalog must outlive it.
class TracepointPrinter {
 public:
  TracepointPrinter(const TracepointCatalog& catalog, const TracepointFormat& format,
                    ByteOrder order);

  void write(TextBuffer& out, Bytes data, const KernelNamer& namer) const;
  /// What that text has after "NAME=", up to the next space; if it has no such part, the raw value.
  void write_field(TextBuffer& out, const TraceField& field, Bytes data,
                   const KernelNamer& namer) const;
  /// These leave the print format aside. The first writes " NAME=VALUE" for each field.
  void write_raw_fields(TextBuffer& out, Bytes data) const;
  void write_raw_field(TextBuffer& out, const TraceField& field, Bytes data) const;

 private:
  using Arguments = std::vector<TraceExpression>::const_iterator;

  /// Moves `argument` past those that the piece takes.
  void write_conversion(TextBuffer& out, const PrintfPiece& piece, Arguments& argument, Bytes data,
                        const KernelNamer& namer) const;
  void write_text(TextBuffer& out, const TraceExpression& expression, Bytes data) const;
  void write_field_text(TextBuffer& out, const TraceField& field, Bytes data) const;
  void write_pointer(TextBuffer& out, const PrintfPiece& piece, const TraceExpression& expression,
                     Bytes data, int width, const KernelNamer& namer) const;
  /// The bytes that an expression points to, if it is a field.
  [[nodiscard]] Bytes bytes_of(const TraceExpression& expression, Bytes data) const;

  const TracepointCatalog& catalog_;
  const TracepointFormat& format_;
  ByteOrder order_;
  /// Empty if the print format cannot be followed; the fields are then listed.
  std::vector<PrintfPiece> pieces_;
  std::vector<TraceExpression> arguments_;
};

}  // namespace reperf
