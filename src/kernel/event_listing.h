#pragma once

#include <string>
#include <vector>

#include "kernel/event_sources.h"

namespace reperf {

enum class EventKind : u8 {
  hardware,
  software,
  tool,
  cache,
  pmu,
  vendor,
  raw,
  breakpoint,
  tracepoint
};

struct ListedEvent {
  EventKind kind;
  std::string name;
  std::string alias;
  std::string pmu;
  /// The terms that a PMU's name stands for.
  std::string encoding;
  std::string description;
  double scale = 1;
  std::string unit;
};

/// The events of one kind that this machine has, by name. Hardware and cache events are tried.
/// Throws if tracepoints are asked for and out of reach.
std::vector<ListedEvent> list_events(EventKind kind, const EventSources& sources);

}  // namespace reperf
