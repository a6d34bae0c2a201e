#pragma once

#include <map>
#include <string>
#include <vector>
#include "format/records/event_list.h"
#include "format/records/task_records.h"

namespace reperf {

/// Follows the records that say which tasks exist and what they have mapped, so that a new file or
/// a new analysis can start with all that is still true. It forgets tasks that have ended.
class TaskTable {
 public:
  explicit TaskTable(const EventList& events) : events_(events) {}

  /// Ignores records of other kinds.
  void add(const Record& record);
  /// Called after each pass over all rings, since only then can records be put in order.
  void end_round();

  /// Records that describe the present.
  [[nodiscard]] std::string replay() const;

 private:
  struct Timed {
    Timestamp time;
    std::string record;
  };

  struct Process {
    std::map<Tid, std::string> thread_names;
    /// By start address.
    std::map<Address, Timed> mappings;
  };

  void apply(const Timed& timed);
  void fork(const TaskRecord& task);

  const EventList& events_;
  std::vector<Timed> pending_;
  Timestamp latest_{};
  Timestamp settled_until_{};
  std::map<Pid, Process> processes_;
  /// The kernel's own mappings, cgroups and the like, by type and address or id.
  std::map<std::pair<RecordType, u64>, std::string> others_;
};

}  // namespace reperf
