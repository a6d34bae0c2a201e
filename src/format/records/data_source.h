#pragma once

#include <string>

#include "base/types.h"

namespace reperf {

/// What PERF_SAMPLE_DATA_SRC (the kernel's perf_mem_data_src) says of a memory access, in the words
/// that perf shows. A part that the hardware did not report is "N/A".
struct DataSource {
  /// As in "LOAD".
  std::string operation;
  /// Where the data was looked for, as in "L1 hit" or "Remote RAM (1 hop) miss".
  std::string level;
  std::string snoop;
  std::string tlb;
  /// Whether the access was locked: "Yes" or "No".
  std::string locked;
  /// Why a load could not be forwarded from a store: "Data" or "Addr".
  std::string blocked;
};

DataSource decode_data_source(u64 source);

}  // namespace reperf
