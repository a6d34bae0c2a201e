#pragma once

#include <memory>
#include <string>
#include <vector>
#include "symbols/tables/symbol_table.h"

namespace reperf {

// From the jitdump specification.
constexpr u32 kJitdumpMagic = 0x4a695444;
constexpr u32 kJitCodeLoad = 0;
constexpr u32 kJitCodeMove = 1;
constexpr u32 kJitDebugInfo = 2;
constexpr u32 kJitUnwindingInfo = 4;
constexpr size_t kJitRecordHeaderSize = 16;

/// No JIT makes a function this large.
constexpr u64 kLargestJitFunction = 1024 * kMiB;
/// A function's line and unwind tables are left out if they are larger.
constexpr u64 kLargestJitTable = 16 * kMiB;

/// A JIT_CODE_LOAD or JIT_CODE_MOVE: from this time on, these addresses hold a function.
struct JitPlacement {
  Timestamp time;
  Address start;
  u64 size;
  /// Where the function starts in the table.
  u64 place;
};

/// The JIT_CODE_DEBUG_INFO or JIT_CODE_UNWINDING_INFO that came before a JIT_CODE_LOAD.
struct JitFunctionTable {
  /// The function's place in the symbol table, and its size.
  u64 place = 0;
  u64 size = 0;
  /// The record without its header.
  std::string bytes;
};

enum class JitTables : u8 { none, lines, unwinding };

struct JitDump {
  /// The functions lie one after another here, whatever their addresses.
  std::shared_ptr<const SymbolTable> table;
  /// In the file's order.
  std::vector<JitPlacement> placements;
  /// The times are CLOCK_MONOTONIC's, and not a processor's counter.
  bool monotonic = true;
  ByteOrder order = ByteOrder::native;
  /// ELF's number; 0 if the JIT left it out.
  u32 machine = 0;
  bool is_from_v8 = false;
  /// For the functions that have the kind that was asked for, in order of their places.
  std::vector<JitFunctionTable> tables;
};

/// Reads a jitdump file up to its end or its first damage. Throws Malformed if it is none.
JitDump read_jitdump(int fd, JitTables wanted = JitTables::none);

}  // namespace reperf
