#include "history/task_tables.h"

#include "base/strings/text.h"
#include "history/binaries/copied_text.h"

namespace reperf {

CommId TaskTables::intern_comm(std::string_view comm) {
  const CommId id = comms.intern(comm);
  printable_comms.resize(comms.size());
  if (printable_comms[raw(id)].empty()) printable_comms[raw(id)] = printable(comm);
  return id;
}

void TaskTables::apply(const Change& change) {
  if (const auto* map = std::get_if<MapChange>(&change.what)) {
    map->pid == Pid::none ? kernel.map(regions, map->region) : map_into_process(*map);
  } else if (const auto* rename = std::get_if<Change::Rename>(&change.what)) {
    Thread& thread = threads[rename->task.tid];
    thread.names.set(change.moment, {rename->task.pid, rename->comm});
    // Another thread's exec ends the main thread, and then takes over its id.
    thread.exited = kEndOfTime;
    if (rename->exec) {
      Process& process = processes[rename->task.pid];
      process.space.exec(regions, change.moment);
      command_lines.exec(rename->task.pid, change.moment);
      process.awaits_program = true;
    }
    ++renames;
  } else if (const auto* exit = std::get_if<Exit>(&change.what)) {
    if (const auto thread = threads.find(exit->tid); thread != threads.end())
      thread->second.exited = change.moment;
  } else {
    fork(std::get<TaskRecord>(change.what), change.moment);
  }
}

void TaskTables::map_into_process(MapChange change) {
  Process& process = processes[change.pid];
  if (change.region.text_of == TextOf::library && std::exchange(process.awaits_program, false))
    change.region.text_of = TextOf::program;
  map_keeping_copied_text(process.space, regions, change);
}

void TaskTables::fork(const TaskRecord& task, RecordTime moment) {
  const auto parent = threads.find(task.parent_tid);
  const ThreadName* name = parent != threads.end() ? parent->second.names.latest() : nullptr;
  const CommId comm = name != nullptr && name->pid == task.parent_pid ? name->comm : CommId::none;
  Thread& thread = threads[task.tid];
  thread.names.set(moment, {task.pid, comm});
  thread.exited = kEndOfTime;
  if (task.pid == task.parent_pid || task.tid != main_thread(task.pid)) return;

  if (!task.already_running) command_lines.fork(task.pid, task.parent_pid, moment);
  Process& process = processes[task.pid];
  const auto source = task.already_running ? processes.end() : processes.find(task.parent_pid);
  const bool inherits = source != processes.end();
  process.space.restart(regions, inherits ? &source->second.space : nullptr, moment);
  process.forked = moment;
  process.awaits_program = task.already_running;
  process.parent = inherits ? task.parent_pid : Pid::none;
}

RecordTime TaskTables::end_of(Tid tid, const Thread& thread) const {
  assert(!thread.names.entries().empty());
  const auto& [named, name] = thread.names.entries().back();
  const auto process = processes.find(name.pid);
  if (process == processes.end() || tid == main_thread(name.pid)) return thread.exited;
  // No EXIT comes for the id that a thread had before its exec.
  const RecordTime replaced =
      std::max(process->second.forked, process->second.space.present().loaded);
  return named < replaced ? std::min(thread.exited, replaced) : thread.exited;
}

Pid TaskTables::mapping_parent(const Process& child) const {
  const auto parent = processes.find(child.parent);
  const bool shares = parent != processes.end() && parent->second.forked < child.forked &&
                      parent->second.space.present().loaded == child.space.present().loaded;
  return shares ? child.parent : Pid::none;
}

absl::flat_hash_set<Pid> TaskTables::dispensable_processes(RecordTime time) const {
  absl::flat_hash_set<Pid> ended;
  absl::flat_hash_set<Pid> needed;
  for (const auto& [tid, thread] : threads) {
    const auto names = thread.names.entries();
    for (size_t index = 0; index < names.size(); ++index) {
      // An id that has passed to another process has left the earlier one.
      const RecordTime end =
          index + 1 < names.size() ? names[index + 1].since : end_of(tid, thread);
      (end < time ? ended : needed).insert(names[index].value.pid);
    }
  }
  for (const Pid pid : needed) {
    ended.erase(pid);
    if (const auto process = processes.find(pid); process != processes.end())
      ended.erase(mapping_parent(process->second));
  }
  return ended;
}

}  // namespace reperf
