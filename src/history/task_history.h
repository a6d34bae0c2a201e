#pragma once

#include <memory>
#include <string>

#include "format/records/task_records.h"
#include "history/binaries/binary_catalog.h"

namespace reperf {

/// A command name, interned.
enum class CommId : u32 { none };
/// A process's arguments, interned.
enum class CommandLineId : u32 { none };
/// A cgroup's path, interned.
enum class CgroupId : u32 { none };

/// A thread's name and mappings, and the time in which it had them.
struct TaskView {
  Pid pid = Pid::none;
  Tid tid = Tid::none;
  CommId comm = CommId::none;
  CommandLineId command_line = CommandLineId::none;
  const RegionNode* user_regions = nullptr;
  const RegionNode* kernel_regions = nullptr;
  /// Null unless the process may have announced JIT code.
  const JitCode* jit = nullptr;
  Interval valid;

  /// `region` is null for an address that no mapping covers.
  [[nodiscard]] bool may_have_jit_code_in(const Region* region) const {
    return jit != nullptr && (region == nullptr || region->jit_use != JitUse::none);
  }
};

/// Whether `TaskHistory::write_state` will be called, for which more must be kept of each record.
enum class WritesState : u8 { no, yes };

struct TaskTables;

/// Which tasks existed, what they were called and what they had mapped, at any time.
///
/// Records arrive out of order, a ring at a time. `add` queues those that change state, and
/// `advance` applies them in order, up to a horizon before which no more can come. Time is then
/// only a lookup key, so samples before the horizon can be resolved in any order. A run without an
/// end calls `forget_if_due`, which keeps memory in proportion to what is alive.
///
/// Any number of threads may use the const members while none uses the others.
class TaskHistory {
 public:
  /// Only the recording's description is used, and only during this call.
  TaskHistory(const Recording& recording, SymbolOptions options,
              WritesState writes_state = WritesState::no);
  ~TaskHistory();

  /// Queues a record if it changes state. Throws Malformed.
  void add(const Record& record, RecordTime moment);
  /// Applies the queued changes before `horizon`. Invalidates views.
  void advance(RecordTime horizon);

  /// Drops what only a lookup before `time` could find: ended tasks, replaced mappings, and the
  /// names and binaries that nothing else uses. Invalidates views and starts a new generation.
  void forget_before(RecordTime time);
  /// Whether the history has doubled since it last forgot, so that forgetting pays for itself.
  [[nodiscard]] bool is_due_to_forget() const;
  /// If so, or after a minute, forgets what is well before `horizon`: a task is still sampled while
  /// it exits.
  void forget_if_due(RecordTime horizon);
  /// Changes when the history forgets. A CommId, BinaryId or Binary* from an earlier generation may
  /// now stand for something else, unless a shared_ptr holds that binary.
  [[nodiscard]] u64 generation() const { return generation_; }

  /// Appends records that describe the living tasks, and then those that are still queued. Their
  /// trailers have the given layout.
  void write_state(ByteWriter& out, const SampleLayout& layout) const;

  BinaryCatalog& binaries() { return binaries_; }
  [[nodiscard]] const BinaryCatalog& binaries() const { return binaries_; }

  /// Safe to print; empty for none.
  [[nodiscard]] std::string_view name(CommId comm) const;
  [[nodiscard]] std::string_view name(CgroupId cgroup) const;
  [[nodiscard]] std::string name(CommandLineId command_line) const;
  /// The name, or perf's ":TID" for a thread that has none.
  [[nodiscard]] std::string label(CommId comm, Tid tid) const;

  /// The cgroup that the kernel gave this id; none if no record named it.
  [[nodiscard]] CgroupId cgroup(u64 id) const;

  /// The last process that a thread id belonged to; the id itself if that is unknown.
  [[nodiscard]] Pid process_of(Tid tid) const;

  [[nodiscard]] TaskView view(Pid pid, Tid tid, RecordTime moment) const;

 private:
  void queue_mapping(const MapChange& change);

  BinaryCatalog binaries_;
  std::unique_ptr<TaskTables> tables_;
  bool observes_new_tasks_;
  u64 generation_ = 0;
  size_t size_after_forgetting_ = 0;
};

}  // namespace reperf
