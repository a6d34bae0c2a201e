#include "analysis/spans/phase_clock.h"

#include <cassert>

#include "base/strings/cpu_list.h"

namespace reperf {

void PhaseClock::Thread::add(const SpanSample& sample) {
  // A thread may never end its span.
  constexpr size_t kMostSamples = 1 << 20;
  if (inside_.samples.size() < kMostSamples) inside_.samples.push_back(sample);
}

void PhaseClock::Thread::suspend() {
  std::swap(inside_, set_aside_);
  inside_.clear();
}

void PhaseClock::Thread::resume(std::optional<Timestamp> pause_start) {
  std::swap(inside_, set_aside_);
  if (!pause_start) inside_.add(set_aside_);
  if (!inside_.pause_start) inside_.pause_start = pause_start;
}

PhaseClock::Thread& PhaseClock::add(const SpanStep& first) {
  forget(first.identity);
  Thread& thread = threads_[first.identity];
  thread.since_ = first.time;
  // Its first switch will tell for sure.
  if (raw(first.tid) > 0 && by_scheduler_id_.try_emplace(first.tid, &thread).second)
    thread.scheduler_id_ = first.tid;
  return thread;
}

void PhaseClock::forget(SpanIdentity identity) {
  const auto found = threads_.find(identity);
  if (found == threads_.end()) return;
  Thread& thread = found->second;
  delist(thread);
  if (scheduled_as(thread.scheduler_id_) == &thread) by_scheduler_id_.erase(thread.scheduler_id_);
  threads_.erase(found);
}

void PhaseClock::apply(const SchedEvent& event) {
  if (event.kind == SchedEventKind::context_switch) return switch_threads(event);
  Thread* thread = scheduled_as(event.subject);
  if (thread == nullptr) return;
  if (event.kind == SchedEventKind::wakeup) wake(*thread, event.time);
  if (event.kind == SchedEventKind::migration) migrate(*thread, event);
}

void PhaseClock::switch_threads(const SchedEvent& event) {
  const auto holder = [](const RawComm& comm, Task task, Tid scheduler_id) {
    // Each CPU's idle task has a name of its own.
    return scheduler_id == Tid{0} ? CpuHolder{{'(', 'i', 'd', 'l', 'e', ')'}}
                                  : CpuHolder{comm, task.pid, task.tid};
  };
  const CpuHolder leaving = holder(event.subject_comm, event.writer, event.subject);
  CpuState& cpu = state_of(event.cpu);
  for (Thread* waiter : cpu.waiting) charge(*waiter, event.time, leaving);
  cpu.holder = holder(event.other_comm, {Pid::none, event.other}, event.other);

  if (const auto found = threads_.find(thread_identity(event.writer.tid, event.cpu));
      found != threads_.end())
    depart(found->second, event);
  if (Thread* next = scheduled_as(event.other)) {
    // Without sched_migrate_task, a preempted thread is taken to have moved at the last moment, and
    // a woken one at the first.
    const bool was_pulled = next->cpu_ != event.cpu && !next->woken_;
    arrive(*next, event.time,
           was_pulled && next->state_ == Thread::State::runnable ? holder_of(next->cpu_) : leaving);
    next->cpu_ = event.cpu;
  }
}

void PhaseClock::depart(Thread& thread, const SchedEvent& event) {
  if (thread.state_ != Thread::State::running) arrive(thread, event.time, holder_of(thread.cpu_));
  account(thread, event.time);
  if (thread.scheduler_id_ != event.subject) {
    if (scheduled_as(thread.scheduler_id_) == &thread) by_scheduler_id_.erase(thread.scheduler_id_);
    thread.scheduler_id_ = event.subject;
    by_scheduler_id_[event.subject] = &thread;
  }
  thread.cpu_ = event.cpu;
  if (event.state == SchedEvent::kRunnable) {
    thread.state_ = Thread::State::runnable;
    return enlist(thread);
  }
  thread.state_ = Thread::State::asleep;
  thread.idles_ = thread.in_kernel_ && event.state == 'S';
}

void PhaseClock::arrive(Thread& thread, Timestamp time, const CpuHolder& last_holder) {
  if (thread.state_ == Thread::State::asleep && thread.woken_early_) wake(thread, thread.since_);
  if (thread.state_ == Thread::State::runnable) {
    charge(thread, time, last_holder);
    delist(thread);
    if (thread.woken_ && thread.idles_ && time >= *thread.woken_)
      thread.inside_.wakeup_nanos = time - *thread.woken_;
  } else {
    account(thread, time);
  }
  thread.state_ = Thread::State::running;
  thread.woken_.reset();
  thread.woken_early_ = false;
}

void PhaseClock::wake(Thread& thread, Timestamp time) {
  thread.woken_early_ = thread.state_ == Thread::State::running;
  if (thread.state_ != Thread::State::asleep) return;
  account(thread, time);
  thread.state_ = Thread::State::runnable;
  thread.woken_ = time;
  enlist(thread);
}

void PhaseClock::migrate(Thread& thread, const SchedEvent& event) {
  if (static_cast<u32>(raw(event.to)) >= kMaxCpus) return;
  const bool waits = thread.state_ == Thread::State::runnable;
  // A wake-up that chooses another CPU has not waited for the first one.
  constexpr u64 kLongestChoice = 20'000;
  const bool is_choice =
      thread.woken_ == thread.since_ && event.time < thread.since_ + kLongestChoice;
  if (waits && !is_choice) charge(thread, event.time, holder_of(thread.cpu_));
  delist(thread);
  thread.cpu_ = event.to;
  if (waits) enlist(thread);
}

void PhaseClock::charge(Thread& waiter, Timestamp time, CpuHolder holder) {
  if (time <= waiter.since_) return;
  holder.nanos = time - std::exchange(waiter.since_, time);
  waiter.inside_.times.runnable += holder.nanos;
  waiter.inside_.holders.add(holder);
}

void PhaseClock::enlist(Thread& thread) {
  // It bounds the work for a switch. Further threads are charged only when they arrive.
  constexpr size_t kMostWaiting = 256;
  std::vector<Thread*>& waiting = state_of(thread.cpu_).waiting;
  if (waiting.size() < kMostWaiting) waiting.push_back(&thread);
}

void PhaseClock::delist(Thread& thread) {
  if (thread.state_ == Thread::State::runnable) std::erase(state_of(thread.cpu_).waiting, &thread);
}

PhaseClock::CpuState& PhaseClock::state_of(Cpu cpu) {
  const auto index = static_cast<u32>(raw(cpu));
  assert(index < kMaxCpus);
  if (index >= cpus_.size()) cpus_.resize(index + 1);
  return cpus_[index];
}

CpuHolder PhaseClock::holder_of(Cpu cpu) const {
  const auto index = static_cast<u32>(raw(cpu));
  return index < cpus_.size() ? cpus_[index].holder : CpuHolder{};
}

PhaseClock::Thread* PhaseClock::scheduled_as(Tid id) const {
  const auto found = by_scheduler_id_.find(id);
  return found != by_scheduler_id_.end() ? found->second : nullptr;
}

SpanInside* PhaseClock::keep(SpanInside& inside, bool is_needed_again) {
  if (unused_.empty()) unused_.push_back(&insides_.emplace_back());
  SpanInside* kept = unused_.back();
  unused_.pop_back();
  if (is_needed_again) {
    *kept = inside;
  } else {
    std::swap(*kept, inside);
    inside.clear();
  }
  return kept;
}

}  // namespace reperf
