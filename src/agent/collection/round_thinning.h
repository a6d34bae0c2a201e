#pragma once

#include <absl/container/flat_hash_set.h>

#include <cstring>

#include "format/records/event_list.h"

namespace reperf {

/// Calls `is_dropped(record, offset)` for each record, with the offset that it had at the start.
template <class Predicate>
void erase_records_if(std::string& records, Predicate is_dropped) {
  size_t kept = 0;
  for_each_record(records, ByteOrder::native, [&](const Record& record, size_t offset) {
    if (is_dropped(record, offset)) return;
    if (kept != offset) std::memmove(&records[kept], record.bytes().data(), record.size());
    kept += record.size();
  });
  records.resize(kept);
}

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
