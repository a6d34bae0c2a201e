#pragma once

#include <ctime>
#include <string>

#include "format/files/recording.h"
#include "reading/session/record_counts.h"

namespace reperf {

/// What --header shows: where, when and how a recording was made. `in_full` adds the machine's
/// CPUs, caches and nodes.
std::string describe_recording(const Recording& recording, bool in_full = false);

/// "{a,b}" for a group, with its name before it if it has one; otherwise the event's name.
std::string describe_group(const Recording& recording, const EventSpan& span);

/// The names of the events.
std::vector<std::string> event_names(const EventList& events, const EventSpan& span);

/// What --stats shows: how many records of each type there are.
std::string describe_counts(const RecordCounts& counts, const EventList& events,
                            bool with_empty = false);

/// A local time in the form of ctime(3), or another strftime form, whatever the locale.
std::string local_time_text(std::time_t time, const char* pattern = "%a %b %e %H:%M:%S %Y");

}  // namespace reperf
