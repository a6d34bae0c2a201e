#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>

#include "format/records/events/event_list.h"

namespace reperf {

/// A thread that starts while we attach may or may not have inherited its parent's events, and the
/// kernel does not say which. It gets events of its own to be safe; where it then has both, this
/// keeps the records of whichever is heard from first.
class DuplicateFilter {
 public:
  explicit DuplicateFilter(const EventList& events) : events_(events) {}

  /// Descriptors with the same role are the same event on the same CPU, for different threads.
  void add_source(EventId id, u32 role) { roles_[id] = role; }

  void remove_duplicates(std::string& records);

 private:
  bool is_duplicate(const Record& record);

  const EventList& events_;
  absl::flat_hash_map<EventId, u32> roles_;
  absl::flat_hash_map<Tid, absl::flat_hash_map<u32, EventId>> chosen_;
  /// Threads that have exited. Their ids may come back, but only after their last records are read.
  std::vector<Tid> exited_;
  std::vector<Tid> exited_before_;
};

}  // namespace reperf
