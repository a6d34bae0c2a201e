#pragma once

#include "kernel/events/event_sources.h"

namespace reperf {

/// Turns the argument of -e into events. One name may give several: a tracepoint pattern, or an
/// event that exists once for each kind of core or each of several like PMUs.
EventSpecs parse_events(std::string_view text, const EventSources& sources);

}  // namespace reperf
