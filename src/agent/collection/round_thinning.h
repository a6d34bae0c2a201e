#pragma once

#include <absl/container/flat_hash_set.h>

#include "format/records/events/event_list.h"

namespace reperf {

/// Removes from a round's records of tasks those of each process that was born in it and ended by
/// `settled`, unless it or a descendant has one of `samples` or lives on. At a low rate of
/// sampling, that is nearly every short-lived process, and nothing could refer to it.
/// The `jits` and their children stay, since they may have left files that must be removed.
void drop_unsampled_processes(std::string& tasks, Bytes samples, const EventList& events,
                              Timestamp settled, const absl::flat_hash_set<Pid>& jits);

/// Removes the names that a thread has replaced again before it had a sample or a child. Some
/// thread pools rename a thread for each job.
void drop_unseen_renames(std::string& tasks, Bytes samples, const EventList& events);

}  // namespace reperf
