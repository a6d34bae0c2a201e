#pragma once

#include <memory>
#include <vector>
#include "symbols/tables/symbol_table.h"

namespace reperf {

/// No JIT makes a function this large.
constexpr u64 kLargestJitFunction = 1024 * kMiB;

/// A JIT_CODE_LOAD or JIT_CODE_MOVE: from this time on, these addresses hold a function.
struct JitPlacement {
  Timestamp time;
  Address start;
  u64 size;
  /// Where the function starts in the table.
  u64 place;
};

struct JitDump {
  /// The functions lie one after another here, whatever their addresses.
  std::shared_ptr<const SymbolTable> table;
  /// In the file's order.
  std::vector<JitPlacement> placements;
  /// The times are CLOCK_MONOTONIC's, and not a processor's counter.
  bool monotonic = true;
};

/// Reads a jitdump file up to its end or its first damage. Throws Malformed if it is none.
JitDump read_jitdump(int fd);

}  // namespace reperf
