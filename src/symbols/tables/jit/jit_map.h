#pragma once

#include <memory>
#include <string>

#include <optional>
#include "symbols/tables/symbol_table.h"

namespace reperf {

struct JitMap {
  /// Its symbols are placed by address.
  std::shared_ptr<const SymbolTable> table;
  /// Why half of the lines or more are of no use, with the fix; empty if they are fewer.
  std::string problem;
};

/// A line's start or size: hexadecimal, with or without 0x.
std::optional<u64> parse_jit_number(std::string_view word);

/// Parses a perf-PID.map. An address that several lines cover is named "LATER or EARLIER".
JitMap parse_jit_map(std::string_view text);

}  // namespace reperf
