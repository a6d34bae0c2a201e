#pragma once

#include <span>
#include <vector>
#include "format/records/events/event_list.h"
#include "history/record_time.h"

namespace reperf {

/// A record with what is needed to interpret it.
struct TimedRecord {
  TimedRecord() = default;
  /// Lets a vector build one in place: a copy of a record just made would wait for its stores.
  TimedRecord(RecordTime when, const char* at, const RecordedEvent* writer)
      : moment(when), start(at), event(writer), counted_event(writer) {}

  RecordTime moment;
  const char* start = nullptr;
  /// The event that wrote it; null for the recorder's own records.
  const RecordedEvent* event = nullptr;
  /// A sample that carries counters comes once for each that grew: its event, and by how much.
  /// For any other, these are `event` and 0.
  const RecordedEvent* counted_event = nullptr;
  u64 growth = 0;
};

/// Sorts records that already form a few ascending runs. It keeps its buffers from call to call.
class RunMerger {
 public:
  /// The records are in the file's order. The result lasts until the next call.
  std::span<const TimedRecord> merge(std::span<TimedRecord> records);

 private:
  /// The faster way for many runs, unless the times are bunched. False then.
  bool deal_by_time(std::span<const TimedRecord> records, Timestamp earliest, Timestamp latest);

  std::vector<u32> bucket_starts_;
  std::vector<u64> keys_;
  std::vector<u64> merged_keys_;
  std::vector<size_t> run_ends_;
  std::vector<TimedRecord> sorted_;
};

}  // namespace reperf
