#pragma once

#include <string>

#include "format/records/events/event_attr.h"

namespace reperf {

/// What PERF_SAMPLE_DATA_SRC (the kernel's perf_mem_data_src) says of a memory access. The members
/// hold the PERF_MEM_* values of their names, not shifted.
///
/// The names are those that perf shows. A part that the hardware did not report is "N/A".
struct DataSource {
  explicit DataSource(u64 source);

  /// PERF_MEM_OP_* bits.
  u32 operation;
  /// PERF_MEM_LVL_* bits: the older way to name a level, and whether it was a hit or a miss.
  u32 level;
  u32 snoop;
  u32 lock;
  u32 tlb;
  /// A PERF_MEM_LVLNUM_* value: with `remote` and `hops`, the newer way to name a level.
  u32 level_number;
  bool remote;
  /// PERF_MEM_SNOOPX_* bits.
  u32 further_snoop;
  /// PERF_MEM_BLK_* bits.
  u32 blocked;
  u32 hops;

  /// As in "LOAD".
  [[nodiscard]] std::string_view operation_name() const;
  /// Where the data was looked for, as in "L1 hit" or "Remote RAM (1 hop) miss".
  [[nodiscard]] std::string level_name() const;
  [[nodiscard]] std::string snoop_name() const;
  [[nodiscard]] std::string tlb_name() const;
  /// Whether the access was locked: "Yes" or "No".
  [[nodiscard]] std::string_view lock_name() const;
  /// Why a load could not be forwarded from a store: "Data" or "Addr".
  [[nodiscard]] std::string_view blocked_name() const;
};

constexpr u64 kWeightFields = PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT;

/// A sample's costs, in cycles. PERF_SAMPLE_WEIGHT has only the first.
struct Latencies {
  Latencies(const EventAttr& attr, u64 weight)
      : access(attr.samples(PERF_SAMPLE_WEIGHT) ? weight : bit_field(weight, 0, 32)),
        instruction(bit_field(weight - access, 32, 16)),
        retirement(bit_field(weight - access, 48, 16)) {}

  /// perf's weight, ins_lat and retire_lat.
  u64 access;
  u64 instruction;
  u64 retirement;
};

/// As in "4K" or "2M"; "N/A" for 0.
std::string page_size_name(u64 bytes);

/// What PERF_SAMPLE_TRANSACTION says of an abort, as in "TX SYNC :55".
std::string transaction_name(u64 transaction);

}  // namespace reperf
