#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace reperf {

/// A field of a tracepoint's raw data. Reading one never goes beyond the data.
struct TraceField {
  enum class Storage : u8 {
    scalar,
    array,
    /// __data_loc: the field holds the length of the value, and its offset from the start of the
    /// data.
    data_loc,
    /// __rel_loc: the same, but the offset counts from the end of the field.
    rel_loc,
  };

  std::string name;
  std::string type;
  Storage storage = Storage::scalar;
  u32 offset = 0;
  u32 size = 0;
  u32 element_size = 0;
  bool is_signed = false;

  [[nodiscard]] bool is_text() const { return storage != Storage::scalar && element_size == 1; }

  /// The value's bytes; fewer, or none, if the data is too short.
  [[nodiscard]] Bytes bytes_in(Bytes data, ByteOrder order) const;
  /// The field itself as an unsigned number; 0 if it is not one.
  [[nodiscard]] u64 number_in(Bytes data, ByteOrder order) const;
};

/// The first `size` bytes as an unsigned number; 0 unless there are that many and it is 1, 2, 4
/// or 8.
u64 load_unsigned(Bytes bytes, size_t size, ByteOrder order);

/// The size of a C type as tracefs spells it, or 0 if it is not known.
u32 size_of_type(std::string_view type, u32 long_size);

/// A tracepoint's `format` file.
struct TracepointFormat {
  std::string system;
  std::string name;
  u64 id = 0;
  std::vector<TraceField> fields;
  /// What follows "print fmt:".
  std::string print_format;

  /// "SYSTEM:NAME".
  [[nodiscard]] std::string full_name() const { return system + ':' + name; }
  [[nodiscard]] const TraceField* find(std::string_view field_name) const;
};

/// Lines that make no sense are skipped; nothing comes back if there is no id.
std::optional<TracepointFormat> parse_tracepoint_format(std::string_view text, u32 long_size);

}  // namespace reperf
