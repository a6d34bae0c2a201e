#include "capture/sampling/kernel_time_owners.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "base/threads/parallel.h"
#include "format/records/task_records.h"
#include "kernel/machine/procfs.h"

namespace reperf {

void KernelTimeOwners::add_existing(std::span<const Task> threads, unsigned jobs) {
  constexpr size_t kLeastPerJob = 64;
  std::vector<u64> nanos(threads.size());
  parallel_for(
      threads.size(), std::min(jobs, static_cast<unsigned>(threads.size() / kLeastPerJob)),
      [&](size_t index, unsigned) { nanos[index] = system_time_of(threads[index]).value_or(0); });
  for (size_t index = 0; index < threads.size(); ++index)
    threads_[threads[index].tid] = {.pid = threads[index].pid, .system_nanos = nanos[index]};
}

void KernelTimeOwners::note(const Record& record, Timestamp time) {
  if (record.type == RecordType::comm) {
    const CommRecord comm = decode_comm(record);
    if (!comm.exec) return;
    Thread& thread = threads_[comm.tid];
    thread.pid = comm.pid;
    thread.since = std::max(thread.since, time);
  } else if (record.type == RecordType::fork) {
    // Rings are drained one after another, so a thread's later records may have come already.
    const TaskRecord task = decode_task(record);
    Thread& thread = threads_[task.tid];
    thread.pid = task.pid;
    thread.parent = task.pid != task.parent_pid ? task.parent_pid : Pid::none;
    thread.since = std::max(thread.since, time);
  } else if (record.type == RecordType::exit) {
    if (const auto thread = threads_.find(decode_task(record).tid); thread != threads_.end())
      thread->second.ended = time;
  }
}

KernelTimeShares::Share KernelTimeOwners::common_owner(const Threads& threads) {
  // A shell or a wrapper ends just after the command that it has waited for.
  absl::flat_hash_set<Pid> parents;
  for (const auto& [tid, thread] : threads) parents.insert(thread.parent);
  std::optional<KernelTimeShares::Share> owner;
  for (const auto& [tid, thread] : threads) {
    if (parents.contains(thread.pid)) continue;
    const KernelTimeShares::Share own{
        {thread.pid, tid}, thread.since, 0, thread.ended.value_or(Timestamp{~u64{0}})};
    if (owner && owner->task.pid != thread.pid) return {};
    owner = !owner ? own
                   : KernelTimeShares::Share{{thread.pid, main_thread(thread.pid)},
                                             std::min(owner->since, own.since),
                                             0,
                                             std::max(owner->until, own.until)};
  }
  return owner.value_or(KernelTimeShares::Share{});
}

KernelTimeShares KernelTimeOwners::end_interval(bool is_last) {
  KernelTimeShares shares;
  Threads ended;
  for (auto& [tid, thread] : threads_) {
    const auto nanos = thread.ended ? std::nullopt : system_time_of({thread.pid, tid});
    if (!nanos) {
      ended.emplace(tid, thread);
    } else if (*nanos > thread.system_nanos) {
      shares.running.push_back(
          {{thread.pid, tid}, thread.since, *nanos - std::exchange(thread.system_nanos, *nanos)});
    }
  }
  if (!ended.empty()) {
    shares.rest = common_owner(ended);
  } else if (threads_.size() == 1 || (is_last && shares.running.empty())) {
    shares.rest = common_owner(threads_);
  }
  for (const auto& [tid, thread] : ended) threads_.erase(tid);
  return shares;
}

}  // namespace reperf
