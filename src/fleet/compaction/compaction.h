#pragma once

#include <chrono>
#include <functional>
#include <set>
#include <string>

#include "base/error.h"
#include "base/types.h"
#include "fleet/store/store_address.h"

namespace reperf {

struct CompactionOptions {
  /// As YYYY-MM-DD; none for all.
  std::set<std::string> days;
  /// 0 for a few.
  unsigned threads = 0;
  /// How long replaced files stay.
  std::chrono::milliseconds grace = std::chrono::seconds(5);
  /// The most sample rows of a merged file, unless one interval has more.
  u64 most_rows = 32'000'000;
};

/// What became of a day's files.
struct DayCompaction {
  std::string day;
  /// Those that were there before, and are now replaced.
  u64 files_replaced = 0;
  /// Those that are new, and stay.
  u64 files_written = 0;
  u64 sample_rows_written = 0;
  u64 bytes_written = 0;
};

struct CompactionProgress {
  /// Called for each day that has changed, perhaps more than once.
  std::function<void(const DayCompaction&)> day_done;
  /// Gets a sentence for each damaged or foreign file, which stays as it is.
  Notify bad_file;
  /// Gets one about what lies outside the days.
  Notify note;
};

/// Merges the files of each day. It may be killed at any time, and may run beside agents, queries
/// and other compactions. Throws at a file of a newer version. Returns whether those days have
/// files.
bool compact_store(const StoreAddress& address, const CompactionOptions& options,
                   const CompactionProgress& progress);

}  // namespace reperf
