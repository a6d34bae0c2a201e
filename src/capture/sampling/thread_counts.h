#pragma once

#include <map>
#include <mutex>

#include "format/records/events/event_list.h"
#include "kernel/opening/grid_opening.h"
#include "kernel/opening/ring_set.h"

namespace reperf {

/// Completes the kernel's PERF_RECORD_READ, so that each event's records add up to its total.
///
/// The kernel writes one when a thread ends that has inherited its events, and never for the
/// threads that they were opened on. Those get the total less what has been reported, which
/// includes any descendants that still run. Any thread may use it.
class ThreadCounts {
 public:
  /// The grid and the events must outlive it.
  ThreadCounts(const EventGrid& grid, const EventList& events, const OpenOptions& opening,
               unsigned jobs);

  /// For each set of rings.
  DrainWrapper watch_drains();
  /// For after the last drain.
  void write_rest(ByteWriter& out, Timestamp now);

 private:
  void note_reported(const Record& record);

  const EventGrid& grid_;
  const EventList& events_;
  /// A switch between a thread and its child trades their counts by the events' places in two
  /// lists, whose orders may differ. One event that is not inherited rules that out.
  EventGrid uninherited_;
  std::mutex mutex_;
  std::map<EventId, CounterValue> reported_;
};

}  // namespace reperf
