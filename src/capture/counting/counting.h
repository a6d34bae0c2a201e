#pragma once

#include <map>

#include "capture/counting/counters.h"
#include "capture/run/run.h"

namespace reperf {

struct CountingOptions {
  EventSpecs events;
  Target target;
  CounterOptions counters;
  bool name_threads = false;
  /// Also take a snapshot this often, and end after so many if that is not 0.
  std::optional<Milliseconds> interval;
  u64 interval_count = 0;
};

/// Counts for one run, and hands over a snapshot after each interval and at the end.
RunOutcome count_events(const CountingOptions& options, RunEnvironment& environment,
                        const std::function<void(const CountSnapshot&)>& deliver);

}  // namespace reperf
