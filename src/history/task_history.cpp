#include "history/task_history.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include "base/formatted.h"
#include "base/text.h"

namespace reperf {
struct TaskHistory::Tables {
  struct Thread {
    Pid pid;
    CommId comm;
  };

  std::deque<std::string> comms{""};
  absl::flat_hash_map<std::string, CommId> comm_ids;
  absl::flat_hash_map<Tid, History<Thread>> threads;
  absl::node_hash_map<Pid, AddressSpace> processes;
  absl::flat_hash_map<u64, CommId> cgroups;
  AddressSpace kernel;
  RegionStore regions;
};

TaskHistory::TaskHistory() : tables_(std::make_unique<Tables>()) {
  tables_->threads[Tid{0}].set({}, {Pid{0}, intern("swapper")});
}

TaskHistory::~TaskHistory() = default;

CommId TaskHistory::intern(std::string_view comm) {
  const auto [entry, added] =
      tables_->comm_ids.emplace(std::string(comm), CommId{static_cast<u32>(tables_->comms.size())});
  if (added) tables_->comms.push_back(printable(comm));
  return entry->second;
}

std::string_view TaskHistory::name(CommId comm) const { return tables_->comms[raw(comm)]; }

std::string TaskHistory::label(CommId comm, Tid tid) const {
  return comm == CommId::none ? formatted(":{}", raw(tid)) : std::string(name(comm));
}

void TaskHistory::name_cgroup(u64 id, std::string_view path) {
  tables_->cgroups[id] = intern(path);
}

CommId TaskHistory::cgroup(u64 id) const {
  const auto found = tables_->cgroups.find(id);
  return found != tables_->cgroups.end() ? found->second : CommId::none;
}

void TaskHistory::apply(const StateChange& change) {
  if (const auto* map = std::get_if<MapChange>(&change.what)) {
    AddressSpace& space = map->pid == Pid::none ? tables_->kernel : tables_->processes[map->pid];
    space.map(tables_->regions, map->region);
  } else if (const auto* name = std::get_if<NameChange>(&change.what)) {
    // An exec leaves the old regions in place: until it returns, stacks still lead into them.
    tables_->threads[name->tid].set(change.moment, {name->pid, name->comm});
  } else {
    fork(std::get<TaskRecord>(change.what), change.moment);
  }
}

void TaskHistory::fork(const TaskRecord& task, RecordTime moment) {
  const auto* parent = tables_->threads[task.parent_tid].latest();
  const CommId comm =
      parent != nullptr && parent->pid == task.parent_pid ? parent->comm : CommId::none;
  tables_->threads[task.tid].set(moment, {task.pid, comm});
  if (task.pid == task.parent_pid || task.tid != main_thread(task.pid)) return;
  AddressSpace* inherited = task.already_running ? nullptr : &tables_->processes[task.parent_pid];
  tables_->processes[task.pid].restart(tables_->regions, inherited, moment);
}

TaskView TaskHistory::view(Pid pid, Tid tid, RecordTime moment) const {
  TaskView view{.pid = pid, .tid = tid};
  if (const auto history = tables_->threads.find(tid); history != tables_->threads.end()) {
    if (const auto* thread = history->second.at(moment, view.valid)) {
      view.comm = thread->comm;
      // The kernel gives no process id for a thread that is far into its exit.
      if (pid == Pid::none) pid = thread->pid;
    }
  }
  if (const auto space = tables_->processes.find(pid); space != tables_->processes.end()) {
    view.user_regions = space->second.tree_at(moment, view.valid);
  }
  view.kernel_regions = tables_->kernel.tree_at(moment, view.valid);
  return view;
}

Pid TaskHistory::process_of(Tid tid) const {
  const auto history = tables_->threads.find(tid);
  Interval valid;
  const auto* thread =
      history != tables_->threads.end() ? history->second.at(kEndOfTime, valid) : nullptr;
  return thread != nullptr ? thread->pid : Pid{raw(tid)};
}

}  // namespace reperf
