#pragma once

#include <map>

#include "capture/counters.h"
#include "capture/run.h"

namespace reperf {

/// The counts from the start of a run up to some moment.
struct CountSnapshot {
  const Counts& counts;
  u64 elapsed_nanos = 0;
  /// Set at the end of a run whose command was the target.
  std::optional<CommandExit> command;
  /// The names that the threads had at the start, if they were asked for.
  const std::map<Tid, std::string>& thread_names;
};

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
