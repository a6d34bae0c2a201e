#pragma once

#include "format/event_spec.h"

// The kernel's rules for groups, so that users and commands only have to name their events.

namespace reperf {

/// Whether it is `slots` or one of the topdown-* events.
bool is_top_down(const EventSpec& event);

/// Turns the members that stand in one pair of braces into groups. A group cannot span PMUs, so
/// each kind of core and each uncore box gets one of the members that it has. Members that go with
/// any PMU, such as software events, join the group of each kind of core.
EventSpecs group_by_pmu(const EventSpecs& members);

/// Intel's topdown-* events are fractions of `slots`, and open only in a group that it leads. This
/// moves `slots` to the front of such groups or adds it, and gathers the topdown-* events that are
/// in no group. A list that is in order stays as it is.
EventSpecs group_under_slots(EventSpecs events);

/// On Golden Cove cores, mem-loads gives data sources only behind mem-loads-aux. This adds that.
EventSpecs group_behind_loads_aux(EventSpecs events);

/// Whether it must stay with the event before it when a weak group is broken up.
bool needs_its_leader(const EventSpecs& events, size_t event);

/// The member whose samples hold the counts of a group with :S. Throws Error if none can sample.
size_t sampling_member(const EventSpecs& events, GroupRange group);

}  // namespace reperf
