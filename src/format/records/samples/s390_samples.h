#pragma once

#include <functional>
#include <string_view>
#include <vector>
#include "format/records/record.h"

// s390's CPU-measurement sampling facility writes samples itself, into 4 KiB blocks that reach a
// recording as AUX data. A block holds entries, each a basic part and perhaps a diagnostic part,
// and ends in a 64-byte trailer with their sizes, a time and a count of losses.

namespace reperf {

/// How to tell a guest's entries from the host's.
enum class S390GuestRule : u8 {
  /// The configuration level; failing that, the guest program parameter and the address space.
  configuration_level,
  /// A host program parameter other than 0, which held only until Linux put the thread id there.
  host_parameter,
};

/// The type in PERF_RECORD_AUXTRACE_INFO, and the raw event whose samples come as AUX data.
constexpr u32 kS390AuxKind = 5;
constexpr u64 kS390DiagnosticEvent = 0xbd000;
constexpr size_t kS390BlockSize = 4096;

struct S390Sample {
  CpuMode mode;
  Address ip;
  /// The host's thread.
  Tid tid;
};

/// A sample-data block of the CPU-measurement sampling facility.
struct S390Block {
  /// When it was filled; its entries have no times of their own. 0 if that is unknown.
  Timestamp time{};
  /// Samples that were dropped because no block was free.
  u64 lost = 0;
  std::vector<S390Sample> samples;
};

/// `cpu_id` is the recording's, for old machines whose blocks do not state their entries' sizes.
/// Throws Malformed.
S390Block decode_s390_block(Bytes block, std::string_view cpu_id, S390GuestRule rule);

}  // namespace reperf
