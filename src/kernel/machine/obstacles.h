#pragma once

#include <vector>

#include "kernel/events/event_sources.h"

namespace reperf {

/// Everything that limits profiling for this user on this machine, each with its remedy.
std::vector<Error> find_obstacles(const EventSources& sources);

}  // namespace reperf
