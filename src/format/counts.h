#pragma once

#include <map>
#include <optional>

#include "base/error.h"
#include "format/event_spec.h"
#include "format/records/samples/sample.h"

namespace reperf {

/// The reason for each event that could not be opened, by its index.
using DroppedEvents = std::map<size_t, Error>;

struct CommandExit {
  /// As a shell gives it: 128 plus the number of a fatal signal.
  int status = 0;
  int signal = 0;
  u64 user_nanos = 0;
  u64 system_nanos = 0;
};

/// The reading of one descriptor.
struct CellCount {
  size_t event;
  /// Cpu::any if it follows a thread everywhere.
  Cpu cpu;
  /// Unset if it counts a whole CPU.
  Task task;
  CounterValue count;
};

struct Counts {
  /// As they were opened, after any fallbacks.
  EventSpecs events;
  DroppedEvents unsupported;
  /// Events that opened but have never had a counter, where the reason is known.
  DroppedEvents starved;
  /// Unsupported events have cells too, which stay zero.
  std::vector<CellCount> cells;
};

/// The counts from the start of a run up to some moment.
struct CountSnapshot {
  const Counts& counts;
  u64 elapsed_nanos = 0;
  /// Set at the end of a run whose command was the target.
  std::optional<CommandExit> command;
  /// The names that the threads had at the start, if they were asked for.
  const std::map<Tid, std::string>& thread_names;
};

}  // namespace reperf
