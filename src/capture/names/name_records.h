#pragma once

#include "format/records/events/event_list.h"
#include "format/records/task_records.h"

namespace reperf {

/// The few records that bear on names: mappings of user code, the names of threads, and the starts
/// and ends of processes.
std::string select_name_records(Bytes records);

/// Those records with their times, in order. They point into `records`.
std::vector<std::pair<Timestamp, Record>> sort_by_time(Bytes records, const EventList& events);

}  // namespace reperf
