#pragma once

#include <memory>
#include <string_view>
#include <variant>

#include "format/records/task_records.h"
#include "history/address_space.h"

namespace reperf {

/// A command name, interned.
enum class CommId : u32 { none };

struct MapChange {
  /// None for the kernel.
  Pid pid;
  Region region;
};

struct NameChange {
  Pid pid;
  Tid tid;
  CommId comm;
};

/// One of the few records that change what later samples mean.
struct StateChange {
  RecordTime moment;
  std::variant<MapChange, NameChange, TaskRecord> what;
};

/// A thread as it was for a while.
struct TaskView {
  Pid pid = Pid::none;
  Tid tid = Tid::none;
  CommId comm = CommId::none;
  const RegionNode* user_regions = nullptr;
  const RegionNode* kernel_regions = nullptr;
  Interval valid;
};

/// Who was called what and had what mapped, at every moment. Since time is only a key here,
/// samples can be looked up in any order. Any number of threads may use the const members.
class TaskHistory {
 public:
  TaskHistory();
  ~TaskHistory();

  CommId intern(std::string_view comm);
  /// Safe to print; empty for none.
  [[nodiscard]] std::string_view name(CommId comm) const;
  /// The name, or perf's ":TID" for a thread that has none.
  [[nodiscard]] std::string label(CommId comm, Tid tid) const;

  void name_cgroup(u64 id, std::string_view path);
  /// Its path as an interned name; none if that is unknown.
  [[nodiscard]] CommId cgroup(u64 id) const;

  /// Changes must come in order. They invalidate earlier views.
  void apply(const StateChange& change);

  /// The last process that a thread id belonged to; the id itself if that is unknown.
  [[nodiscard]] Pid process_of(Tid tid) const;
  [[nodiscard]] TaskView view(Pid pid, Tid tid, RecordTime moment) const;

 private:
  struct Tables;

  void fork(const TaskRecord& task, RecordTime moment);

  std::unique_ptr<Tables> tables_;
};

}  // namespace reperf
