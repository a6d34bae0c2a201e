#include "capture/waits/wait_converter.h"

#include <absl/container/flat_hash_set.h>
#include <unistd.h>
#include <cstring>
#include "capture/draining/native_records.h"
#include "format/records/task_records.h"

namespace reperf {
namespace {

using StepKind = WaitStep::Kind;

/// Unfinished waits are written this often, for up to so many threads; for more, less often.
constexpr u64 kFlushNanos = 900 * kNanosPerMilli;
constexpr u64 kThreadsPerFlush = 1000;
/// A thread may wake its parent this long after its exit was reported.
constexpr u64 kLongestExit = 5 * kNanosPerSecond;

ThreadState state_in_switch(u64 bits) {
  constexpr u64 kUninterruptible = 2;
  // The bit above says that the thread was preempted.
  constexpr u64 kStateBits = 0xff;
  if ((bits & kStateBits) == 0) return ThreadState::runnable;
  return (bits & kUninterruptible) != 0 ? ThreadState::disk_wait : ThreadState::sleeping;
}

}  // namespace

WaitConverter::WaitConverter(WaitWatcher& watcher, const EventList& sampled,
                             const EventList& stored, UnwindStack unwind)
    : watcher_(watcher),
      events_(sampled),
      roles_(watcher.events()),
      unwind_(std::move(unwind)),
      writer_(watcher.plan(), stored, roles_.switches),
      setting_{[this](const LifeInterval& interval) { writer_.add(interval); },

               !sampled.front().attr.has(AttrFlag::exclude_kernel)},
      awaits_exec_(sampled[roles_.switches].attr.has(AttrFlag::enable_on_exec)) {}

void WaitConverter::read_sample(const Record& record, const RecordedEvent& event) {
  Sample sample;
  event.layout.decode_head(record, sample);
  event.layout.decode_tail(record, sample);
  KeptChain chain{std::vector<u64>(sample.callchain.size()), sample.ip, record.misc};
  for (size_t index = 0; index < chain.words.size(); ++index)
    chain.words[index] = sample.callchain[index];
  WaitStep step{.time = sample.time,
                .task = {sample.pid, sample.tid},
                .cpu = sample.cpu,
                .cgroup = sample.cgroup};
  if (const auto& fields = watcher_.plan().scheduler; fields && event.index == roles_.stacks) {
    step.kind = StepKind::leave;
    step.state = state_in_switch(fields->leaving_state.number_in(sample.raw_data, record.order));
    step.other = Tid{static_cast<i32>(fields->leaving.number_in(sample.raw_data, record.order))};
    // The first frame is the tracepoint's own.
    if (chain.words.size() > 2 && chain.words[0] == u64{PERF_CONTEXT_KERNEL} &&
        !is_context_marker(chain.words[1]))
      chain.words.erase(chain.words.begin() + 1);
  }
  if (step.kind == StepKind::tick) step.tick_nanos = event.attr.tick_nanos();
  step.chain = std::make_shared<const KeptChain>(std::move(chain));
  steps_.push_back(std::move(step));
}

bool WaitConverter::read(const Record& record) {
  const auto add = [&](StepKind kind, Task task) -> WaitStep& {
    const Stamp stamp = events_.stamp_of(record);
    return steps_.emplace_back(
        WaitStep{.time = stamp.time,
                 .kind = kind,
                 .task = task.tid != Tid::none ? task : Task{stamp.pid, stamp.tid},
                 .cpu = stamp.cpu});
  };
  switch (record.type) {
    case RecordType::sample: {
      const RecordedEvent* event = events_.of_sample(record);
      const bool is_ours =
          event != nullptr && (event->index == roles_.stacks || roles_.is_clock(event->index));
      if (is_ours) read_sample(record, *event);
      return is_ours;
    }
    case RecordType::context_switch:
    case RecordType::switch_cpu_wide: {
      if (events_.of_trailer(record).index != roles_.switches) return false;
      const bool is_out = (record.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0;
      add(is_out ? StepKind::switch_out : StepKind::switch_in, {}).state =
          (record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0 ? ThreadState::runnable
                                                                   : ThreadState::sleeping;
      return true;
    }
    case RecordType::fork:
    case RecordType::exit: {
      const TaskRecord task = decode_task(record);
      if (record.type == RecordType::exit || watcher_.follows_children())
        add(record.type == RecordType::fork ? StepKind::birth : StepKind::exit,
            {task.pid, task.tid})
            .other = task.parent_tid;
      return false;
    }
    case RecordType::comm:
      if (const CommRecord comm = decode_comm(record); comm.exec)
        add(StepKind::exec, {comm.pid, comm.tid});
      return false;
    case RecordType::lost: add(StepKind::loss, {}); return false;
    default: return false;
  }
}

void WaitConverter::add_wakes(Timestamp horizon) {
  // Most of a busy machine's wake-ups concern other threads.
  absl::flat_hash_set<Tid> new_threads;
  for (const WaitStep& step : steps_) {
    if (step.kind == StepKind::birth && watcher_.in_first_namespace())
      new_threads.insert(step.task.tid);
    if (step.kind == StepKind::leave && !watcher_.in_first_namespace())
      new_threads.insert(step.other);
  }
  std::erase_if(wakes_, [&](const WaitWatcher::Wake& wake) {
    if (wake.time >= horizon) return false;
    if (new_threads.contains(wake.woken) || clock_of_kernel_thread(wake.woken) != nullptr)
      steps_.push_back({.time = wake.time,
                        .kind = StepKind::wake,
                        .task = {Pid::none, wake.waker},
                        .other = wake.woken});
    return true;
  });
}

void WaitConverter::convert(Batch& round) {
  erase_records_if(round.records, [&](const Record& record, size_t) { return read(record); });
  watcher_.take(steps_, wakes_);

  // Later steps wait, since other rings may still hold earlier ones.
  writer_.set_earliest_time(horizon_);
  horizon_ = std::max(horizon_, round.drained_after);
  add_wakes(horizon_);
  std::ranges::stable_sort(steps_, {}, &WaitStep::time);
  const auto later = std::ranges::lower_bound(steps_, horizon_, {}, &WaitStep::time);
  for (WaitStep& step : std::span(steps_.begin(), later)) apply(step);
  steps_.erase(steps_.begin(), later);
  if (round.ends_file || horizon_ >= next_flush_) flush(horizon_, round.ends_file);
  writer_.take(round.records);
}

ThreadClock* WaitConverter::clock_of(Tid tid) {
  const auto found = clocks_.find(tid);
  return found != clocks_.end() ? &found->second : nullptr;
}

ThreadClock* WaitConverter::clock_of_kernel_thread(Tid kernel_tid) {
  if (watcher_.in_first_namespace()) return clock_of(kernel_tid);
  const auto found = tids_by_kernel_tid_.find(kernel_tid);
  return found != tids_by_kernel_tid_.end() ? clock_of(found->second) : nullptr;
}

void WaitConverter::add_thread(const WaitStep& step) {
  if (raw(step.task.tid) <= 0 || step.task.pid == Pid{::getpid()}) return;
  ThreadClock& clock =
      clocks_.insert_or_assign(step.task.tid, ThreadClock(setting_, step.task, step.time))
          .first->second;
  if (watcher_.plan().scheduler && watcher_.in_first_namespace()) clock.expect_wakes();
  if (observing_ && step.kind == StepKind::birth) clock.begin_life(step.time, step.other);
}

/// A thread that executes a program takes over the main thread's id, and no record ends its own.
void WaitConverter::end_other_threads(const WaitStep& exec) {
  for (auto& [tid, clock] : clocks_) {
    if (clock.task().pid != exec.task.pid) continue;
    if (!observing_) clock.start(exec.time);
    clock.apply({.time = exec.time, .kind = StepKind::exit});
  }
  add_thread(exec);
}

void WaitConverter::apply_to_all(const WaitStep& step) {
  if (step.kind == StepKind::start) {
    awaits_exec_ = false;
    observing_ = setting_.reports_switches = true;
    for (auto& [tid, clock] : clocks_) clock.start(step.time);
    return;
  }
  if (!observing_) return;
  for (auto& [tid, clock] : clocks_)
    step.kind == StepKind::resume ? clock.flush(step.time) : clock.close(step.time);
  if (step.kind == StepKind::resume) setting_.reports_switches = true;
  if (step.kind == StepKind::pause) setting_.reports_switches = false;
  if (step.kind == StepKind::loss) watcher_.request_looks();
  if (step.kind != StepKind::stop) return;
  observing_ = false;
  writer_.flush(true);
}

void WaitConverter::apply_wake(const WaitStep& step, ThreadClock* waker) {
  ThreadClock* woken = clock_of_kernel_thread(step.other);
  if (woken == nullptr) return;
  if (waker != nullptr) waker->wake_another(step.time);
  woken->be_woken(step.time, waker != nullptr ? step.task.tid : Tid::none);
}

void WaitConverter::apply(WaitStep& step) {
  if (step.kind >= StepKind::start) return apply_to_all(step);
  if (step.kind == StepKind::birth) return add_thread(step);
  if (step.kind == StepKind::exec && awaits_exec_)
    apply_to_all({.time = step.time, .kind = StepKind::start});
  ThreadClock* clock = clock_of(step.task.tid);
  if (step.kind == StepKind::exec && (clock == nullptr || clock->has_exited())) {
    end_other_threads(step);
    clock = clock_of(step.task.tid);
  }
  if (step.look && step.look->stack) step.chain = unwind_(step.task, step.time, *step.look->stack);
  if (!observing_ && step.kind == StepKind::exit) clocks_.erase(step.task.tid);
  // A look still tells where a thread sleeps, which later ones refer to.
  if (!observing_ && step.kind == StepKind::look && clock != nullptr) clock->remember_look(step);
  const bool is_switch = step.kind >= StepKind::leave && step.kind <= StepKind::wake;
  if (!observing_ || (is_switch && !setting_.reports_switches)) return;

  if (step.kind == StepKind::wake) return apply_wake(step, clock);
  // Its birth was lost, or fell in the time of attaching.
  if (clock == nullptr && (step.kind == StepKind::tick || is_switch)) {
    add_thread(step);
    clock = clock_of(step.task.tid);
  }
  if (clock == nullptr) return;
  if (step.kind == StepKind::leave && !watcher_.in_first_namespace()) {
    tids_by_kernel_tid_[step.other] = step.task.tid;
    clock->expect_wakes();
  }
  clock->apply(step);
  if (step.kind == StepKind::exec || step.kind == StepKind::exit) writer_.flush_thread(step.task);
}

void WaitConverter::flush(Timestamp now, bool all) {
  absl::erase_if(clocks_, [&](const auto& entry) {
    return entry.second.has_exited() && entry.second.accounted_until() + kLongestExit < now;
  });
  absl::erase_if(tids_by_kernel_tid_,
                 [&](const auto& entry) { return !clocks_.contains(entry.second); });
  u64 living = 0;
  bool needs_looks = false;
  for (auto& [tid, clock] : clocks_) {
    if (!observing_ || clock.has_exited()) continue;
    clock.flush(now);
    needs_looks = needs_looks || clock.needs_look();
    ++living;
  }
  if (needs_looks) watcher_.request_looks();
  writer_.flush(all);
  next_flush_ = now + kFlushNanos * std::max<u64>(1, living / kThreadsPerFlush);
}

}  // namespace reperf
