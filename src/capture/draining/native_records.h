#pragma once

#include <cstring>
#include <string>

#include "base/clock_reading.h"
#include "format/records/events/event_list.h"

// Helpers for records that come from this machine's rings, or are made to stand among those.

namespace reperf {

/// Null unless the record is a sample of one of the events.
inline const RecordedEvent* sampled_event(const Record& record, const EventList& events) {
  return record.type == RecordType::sample ? events.of_sample(record) : nullptr;
}

/// Calls `is_dropped(record, offset)` for each record from `first` on. The offset is the one that
/// the record had before any was dropped.
template <class Predicate>
void erase_records_if(std::string& records, Predicate is_dropped, size_t first = 0) {
  size_t kept = first;
  for_each_record(Bytes(records).subspan(first), ByteOrder::native,
                  [&](const Record& record, size_t distance) {
                    const size_t offset = first + distance;
                    if (is_dropped(record, offset)) return;
                    if (kept != offset)
                      std::memmove(&records[kept], record.bytes().data(), record.size());
                    kept += record.size();
                  });
  records.resize(kept);
}

/// The present time, on the clock of the events' records.
inline Timestamp record_time_now(const EventList& events) {
  const EventAttr& attr = events.front().attr;
  return time_on(attr.has(AttrFlag::use_clockid) ? attr.clockid : CLOCK_MONOTONIC);
}

/// The trailer (sample_id) of a record that belongs to no task and has no time.
inline std::string blank_trailer(const EventList& events) {
  std::string trailer(events.front().layout.trailer_size(), '\0');
  return trailer;
}

inline Words native_words(std::span<const u64> words) {
  return {{reinterpret_cast<const char*>(words.data()), words.size_bytes()}, ByteOrder::native};
}

}  // namespace reperf
