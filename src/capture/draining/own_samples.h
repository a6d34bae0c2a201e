#pragma once

#include "format/records/events/event_list.h"
#include "kernel/opening/ring_set.h"

namespace reperf {

/// The tracepoint filter of --exclude-perf. A filter sees only thread ids, so it covers just the
/// main thread.
std::string own_samples_filter();

/// Makes the rings drop what this process's other threads give to the events with that filter.
/// `events` are the recorded ones of `specs`, and must outlive the rings.
void drop_own_samples(RingSet& rings, const EventSpecs& specs, const EventList& events);

}  // namespace reperf
