#pragma once

#include "analysis/profile/profile.h"

namespace reperf {

/// Replaces the timed samples of a profile of spans by the ticks of a clock that runs during them,
/// for formats in which all samples weigh the same. A tick is a power of ten nanoseconds, and each
/// stack's ticks add up to its time within half a tick.
/// Only the event's samples remain.
void spread_into_ticks(Profile& profile, EventIndex event = {}, u64 shortest_tick = 1);

}  // namespace reperf
