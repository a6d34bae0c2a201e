#pragma once

#include <map>

#include "format/records/events/event_list.h"

namespace reperf {

/// A counter whose values samples carry. An inherited one has a value for each thread.
using CounterKey = std::pair<EventId, Tid>;
using CounterReadings = std::map<CounterKey, u64>;

/// Samples with PERF_SAMPLE_READ carry running totals, and stand for one sample of each counter,
/// weighted by its growth. Calls `visit(key, total)` for each counter. Throws Malformed.
template <class Visit>
void for_each_counter(const RecordedEvent& event, const Record& record, Visit visit) {
  Sample sample;
  event.layout.decode_head(record, sample);
  event.layout.decode_tail(record, sample);
  const Tid owner = event.attr.has(AttrFlag::inherit) ? sample.tid : Tid::none;
  for (size_t index = 0; index < sample.counters.size(); ++index)
    visit(CounterKey{sample.counters[index].id, owner}, sample.counters[index].value);
}

inline bool carries_counters(const EventAttr& attr) {
  return attr.samples(PERF_SAMPLE_READ) && (attr.read_format & PERF_FORMAT_ID) != 0;
}

}  // namespace reperf
