#pragma once

#include <string>

#include "format/records/record.h"

namespace reperf {

/// Each compressed byte pays for this many expanded ones. Stack copies of 64 KiB reach 3,000.
constexpr u64 kMaxExpansion = 4096;
/// Each pays for this many costly records. Real ones take more than a byte each, for their time.
constexpr u64 kMaxCostlyPerByte = 8;

/// What some expanded records cost a reader.
struct ExpansionCost {
  u64 bytes = 0;
  /// Records that may change state, which a reader keeps at ten times their size or more.
  u64 costly_records = 0;
  /// They include a PERF_RECORD_FINISHED_ROUND, after which a reader lets go of earlier bytes.
  bool ends_round = false;

  void add(const Record& record) {
    // The header, an address and a thread.
    constexpr size_t kSmallestUsualSample = 24;
    bytes += record.size();
    switch (record.type) {
      case RecordType::sample:
        costly_records += record.size() < kSmallestUsualSample ? 1 : 0;
        break;
      case RecordType::finished_round: ends_round = true; break;
      case RecordType::event_type:
      case RecordType::context_switch:
      case RecordType::switch_cpu_wide: break;
      default: ++costly_records;
    }
  }

  /// The compressed bytes that pay for all of it.
  [[nodiscard]] u64 price() const;
};

/// Keeps what compressed records cost in proportion to their size. Three balances start with an
/// allowance, grow with each compressed byte and shrink with what it expands to: bytes in all,
/// which bounds time; bytes in one round, which a reader holds in memory; and costly records.
class ExpansionBudget {
 public:
  void earn(u64 compressed_bytes);
  /// Returns the limit that is exceeded, in words; empty if none is.
  [[nodiscard]] std::string spend(const ExpansionCost& cost);
  void end_round();

 private:
  static constexpr u64 kRoundAllowance = 32 * kMiB;

  u64 bytes_ = 256 * kMiB;
  u64 bytes_in_round_ = kRoundAllowance;
  u64 costly_records_ = 1 << 18;
};

}  // namespace reperf
