#pragma once

#include <span>
#include <vector>
#include "analysis/moment.h"
#include "format/event_list.h"

namespace reperf {

/// A record with what is needed to interpret it.
struct TimedRecord {
  Moment moment;
  const char* start;
  /// The event that wrote it; null for the recorder's own records.
  const RecordedEvent* event;
  /// A sample that carries counters comes once for each that grew: its event, and by how much.
  /// For any other, these are `event` and 0.
  const RecordedEvent* counted_event;
  u64 growth;
};

/// Sorts records that already form a few ascending runs. It keeps its buffers from call to call.
class RunMerger {
 public:
  /// The records are in the file's order. The result lasts until the next call.
  std::span<const TimedRecord> merge(std::span<TimedRecord> records);

 private:
  std::vector<u64> keys_;
  std::vector<u64> merged_keys_;
  std::vector<size_t> run_ends_;
  std::vector<TimedRecord> sorted_;
};

}  // namespace reperf
