#pragma once

#include <string>
#include <vector>

#include "base/types.h"

namespace reperf {

class Session;

/// What the events counted in each thread that ended, from the PERF_RECORD_READ of `record -s`.
struct ThreadTotals {
  struct Event {
    /// Its position in the recording.
    u32 index = 0;
    std::string name;
  };
  struct Thread {
    Task task;
    /// For each of `events`.
    std::vector<u64> counts;
  };

  /// Those that have a count.
  std::vector<Event> events;
  /// In the order in which they ended.
  std::vector<Thread> threads;
};

/// Reads the session.
ThreadTotals sum_thread_totals(Session& session);

}  // namespace reperf
