#pragma once

#include <string>

#include "format/files/recording.h"
#include "reading/session/tallies/record_counts.h"

namespace reperf {

/// What --header shows: where, when and how a recording was made. `in_full` adds the machine's
/// CPUs, caches and nodes.
std::string describe_recording(const Recording& recording, bool in_full = false);

/// "{a,b}" for a group, with its name before it if it has one; otherwise the event's name.
std::string describe_group(const Recording& recording, const EventSpan& span);

/// What --stats shows: how many records of each type there are.
std::string describe_counts(const RecordCounts& counts, const EventList& events,
                            bool with_empty = false);

}  // namespace reperf
