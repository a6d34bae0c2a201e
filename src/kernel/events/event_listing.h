#pragma once

#include <string>
#include <vector>

#include "format/listed_event.h"
#include "kernel/events/event_sources.h"

namespace reperf {

/// The events of one kind that this machine has, by name. Hardware and cache events are tried.
/// Throws if tracepoints are asked for and out of reach.
std::vector<ListedEvent> list_events(EventKind kind, const EventSources& sources);

}  // namespace reperf
