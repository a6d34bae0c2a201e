#pragma once

#include "reading/editing/record_edit.h"

namespace reperf {

/// Reads the session, and gives each sched_switch the time for which sched_stat_sleep and its kin
/// then say that the thread waited, as its period. Those samples go, and so do switches without
/// any and sched_process_exit. Throws if the recording lacks the events.
std::unique_ptr<RecordEdit> weigh_switches_by_sleep(Session& session);

}  // namespace reperf
