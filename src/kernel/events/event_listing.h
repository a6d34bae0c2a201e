#pragma once

#include <string>
#include <vector>

#include "format/listed_event.h"
#include "kernel/events/event_sources.h"

namespace reperf {

/// The events of one kind that this machine has, sorted by name. Hardware and cache events are
/// listed only if they open. Throws if tracepoints are asked for and tracefs cannot be read.
std::vector<ListedEvent> list_events(EventKind kind, const EventSources& sources);

}  // namespace reperf
