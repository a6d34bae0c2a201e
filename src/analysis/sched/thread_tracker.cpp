#include "analysis/sched/thread_tracker.h"

#include <utility>
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

/// Zombie or dead. Before Linux 4.14, the last switch had an x.
bool is_dead_state(char state) { return state == 'X' || state == 'Z' || state == 'x'; }

}  // namespace

void ThreadTracker::start(SchedScope scope) {
  quality_.scope = scope;
  observer_.on_start(scope);
}

ScheduleQuality ThreadTracker::finish() {
  quality_.voided = pairer_.settle().voided_spans;
  observer_.on_end();
  return quality_;
}

inline ThreadTracker::CpuState& ThreadTracker::state_of(Cpu cpu) {
  const auto index = static_cast<size_t>(raw(cpu));
  if (index >= cpus_.size()) [[unlikely]] {
    cpus_.resize(index + 1);
  }
  return cpus_[index];
}

[[gnu::always_inline]] inline ThreadTracker::Thread& ThreadTracker::find(Tid tid, Cpu cpu) {
  const SpanIdentity identity = thread_identity(tid, cpu);
  Thread*& cached = recent_[raw(identity) % recent_.size()];
  if (cached == nullptr || cached->identity != identity) [[unlikely]] {
    cached = &look_up(tid, cpu);
  }
  return *cached;
}

[[gnu::always_inline]] inline ThreadTracker::Thread& ThreadTracker::find_named(
    Tid tid, Cpu cpu, const RawComm& comm) {
  Thread& thread = find(tid, cpu);
  if (!thread.named_by_record && comm_text(thread.comm) != comm_text(comm)) [[unlikely]] {
    rename(thread, thread.name->pid, tid, comm);
  }
  return thread;
}

[[gnu::noinline]] ThreadTracker::Thread& ThreadTracker::look_up(Tid tid, Cpu cpu) {
  const auto [entry, added] = living_.try_emplace(thread_identity(tid, cpu));
  if (!added) return *entry->second;
  Thread& thread = *(entry->second = &threads_.emplace_back());
  thread.index = static_cast<u32>(threads_.size() - 1);
  thread.identity = entry->first;
  thread.recorded = quality_.scope == SchedScope::machine;
  thread.named_by_record = tid == Tid{0};
  thread.waited = unseen_start(had_loss_);
  rename(thread, Pid{raw(tid)}, tid, tid == Tid{0} ? RawComm{"swapper"} : RawComm{});
  return thread;
}

void ThreadTracker::retire(Thread& thread) {
  thread.exited = true;
  recent_[raw(thread.identity) % recent_.size()] = nullptr;
  living_.erase(thread.identity);
}

[[gnu::noinline]] void ThreadTracker::rename(Thread& thread, Pid pid, Tid tid,
                                             const RawComm& comm) {
  thread.comm = comm;
  std::string text = comm[0] != '\0' ? printable(comm_text(comm)) : formatted(":{}", raw(tid));
  if (thread.name != nullptr && thread.name->pid == pid && thread.name->comm == text) return;
  std::string label = text;
  if (tid != Tid{0})
    label += main_thread(pid) == tid ? formatted("[{}]", raw(tid))
                                     : formatted("[{}/{}]", raw(tid), raw(pid));
  thread.name = &names_.emplace_back(ThreadName{pid, tid, std::move(text), std::move(label)});
}

inline ThreadTracker::Thread& ThreadTracker::actor_of(const SchedEvent& event) {
  // A task that has been reaped writes -1.
  Thread* const current = event.writer.tid == Tid::none && quality_.scope == SchedScope::machine
                              ? state_of(event.cpu).current
                              : nullptr;
  return current != nullptr ? *current : find(event.writer.tid, event.cpu);
}

Measured ThreadTracker::unseen_start(bool after_loss) const {
  return quality_.scope == SchedScope::machine && !after_loss ? Measured::before_recording()
                                                              : Measured();
}

[[gnu::always_inline]] inline void ThreadTracker::arrive(Thread& thread, Timestamp time, Cpu cpu) {
  const Timestamp since = thread.line.start;
  const bool has_strayed = !thread.moves.empty() && cpu != Cpu::any && thread.moved_to != cpu;
  const bool whole = pairer_.restart(thread.line, time, cpu) && thread.recorded && !has_strayed;
  const Phase phase = std::exchange(thread.phase, Phase::running);
  Arrival& arrival = thread.arrival = {.state = thread.left_as};
  if (phase == Phase::unseen) {
    arrival.wait = arrival.delay = arrival.before_migration = unseen_start(had_loss_);
  } else if (whole && phase != Phase::running) {
    arrival.wait = thread.waited.known() ? Measured::of(thread.waited.nanos() + (time - since))
                                         : thread.waited;
    if (thread.name->is_idle()) {
      arrival.delay = arrival.before_migration = Measured::of(0);
    } else if (phase == Phase::runnable || thread.woken_while_running) {
      arrival.delay = Measured::between(since, time);
      arrival.before_migration = Measured::between(
          since, thread.moves.empty() ? since : std::min(time, thread.moves.back().time));
    } else {
      ++quality_.unseen_wakeups;
    }
  }
  thread.woken_while_running = false;
  observer_.on_arrival(thread, time, cpu, arrival, thread.moves);
}

[[gnu::always_inline]] inline void ThreadTracker::depart(Thread& thread, const SchedEvent& event,
                                                         char state, const Thread* next) {
  const SpanPairer::Timeline run = thread.line;
  const bool whole = pairer_.restart(thread.line, event.time, Cpu::any);
  Departure departure{.state = state, .next = next};
  if (thread.phase == Phase::running && (run.cpu == event.cpu || run.cpu == Cpu::any)) {
    if (whole) departure = {thread.arrival, Measured::between(run.start, event.time), state, next};
  } else if (next != nullptr && state_of(event.cpu).current == nullptr) {
    const Measured unseen = unseen_start(had_loss_);
    departure.run = unseen;
    departure.arrival = {unseen, unseen, unseen};
  }
  thread.recorded = true;
  thread.phase = state == SchedEvent::kRunnable ? Phase::runnable : Phase::asleep;
  thread.left_as = state;
  thread.waited = Measured::of(0);
  thread.moves.clear();
  observer_.on_departure(thread, event, departure);
  if (is_dead_state(state)) [[unlikely]] {
    retire(thread);
  }
}

[[gnu::always_inline]] inline void ThreadTracker::switch_threads(const SchedEvent& event) {
  ++quality_.switches;
  Thread& previous = find_named(event.subject, event.cpu, event.subject_comm);
  if (event.writer.pid != previous.name->pid && event.writer.tid == event.subject &&
      raw(event.writer.pid) > 0) [[unlikely]] {
    rename(previous, event.writer.pid, event.subject, previous.comm);
  }
  Thread& next = find_named(event.other, event.cpu, event.other_comm);
  depart(previous, event, event.state, &next);
  state_of(event.cpu).current = &next;
  arrive(next, event.time, event.cpu);
}

[[gnu::always_inline]] inline void ThreadTracker::wake(const SchedEvent& event) {
  const bool is_first = event.kind == SchedEventKind::first_wakeup;
  if (is_first) [[unlikely]] {
    if (Thread& earlier = find(event.subject, event.cpu); earlier.phase != Phase::unseen)
      retire(earlier);
  }
  Thread& thread = find_named(event.subject, event.cpu, event.subject_comm);
  if (thread.phase == Phase::running) {
    // In a recording of tasks, a later wake-up may have gone unseen.
    thread.woken_while_running = quality_.scope == SchedScope::machine;
  } else if (thread.phase != Phase::runnable) {
    const Timestamp since = thread.line.start;
    const bool whole = pairer_.restart(thread.line, event.time, Cpu::any);
    thread.waited = thread.phase == Phase::asleep
                        ? (whole ? Measured::between(since, event.time) : Measured())
                        : unseen_start(had_loss_);
    thread.phase = Phase::runnable;
    thread.moves.clear();
  }
  observer_.on_action(actor_of(event), thread, event);
}

void ThreadTracker::migrate(const SchedEvent& event) {
  Thread& thread = find_named(event.subject, event.cpu, event.subject_comm);
  if (thread.moves.size() == kMostMoves) thread.moves.pop_back();
  thread.moves.push_back({event.time, event.from});
  thread.moved_to = event.to;
  // It comes back from a CPU that is not recorded, where it may have run.
  const auto from = static_cast<size_t>(raw(event.from));
  if (quality_.scope == SchedScope::machine && thread.waited.known() &&
      (from >= cpus_.size() || cpus_[from].current == nullptr))
    thread.line.open = false;
  observer_.on_action(actor_of(event), thread, event);
}

[[gnu::always_inline]] inline void ThreadTracker::account(const SchedEvent& event) {
  Thread& thread = find(event.subject, event.cpu);
  if (thread.phase != Phase::running) [[unlikely]] {
    // Its arrival was not recorded, but the first account of a stay reaches back to it. Another
    // CPU may write that account, as it wakes a thread for this one.
    const bool own = event.writer.tid == event.subject;
    if (quality_.scope == SchedScope::tasks ? own || thread.recorded
                                            : own && state_of(event.cpu).current != nullptr) {
      thread.recorded = true;
      const Timestamp start{raw(event.time) - std::min(raw(event.time), event.nanos)};
      ++quality_.estimated_arrivals;
      arrive(thread, std::max(start, thread.line.start), own ? event.cpu : Cpu::any);
    }
  }
  observer_.on_runtime(thread, event);
}

void ThreadTracker::apply_task_event(const SchedEvent& event) {
  const auto [pid, tid] = event.writer;
  // What the recorder found running has no time.
  const bool is_birth = event.kind == SchedEventKind::fork && event.time != Timestamp{};
  if (const auto earlier = living_.find(thread_identity(tid, event.cpu));
      is_birth && earlier != living_.end() &&
      (earlier->second->phase != Phase::unseen || earlier->second->exited))
    retire(*earlier->second);
  Thread& thread = find(tid, event.cpu);
  thread.recorded = true;
  if (event.kind == SchedEventKind::rename) {
    thread.named_by_record = true;
    rename(thread, pid, tid, event.subject_comm);
  } else if (event.kind == SchedEventKind::fork) {
    thread.parent = event.other;
    const Thread& model = is_birth && raw(event.other) > 0 ? find(event.other, event.cpu) : thread;
    thread.named_by_record = model.named_by_record;
    rename(thread, pid, tid, model.comm);
  } else if (event.kind == SchedEventKind::switch_in) {
    // A switch from another recorded task has said so already.
    if (thread.phase != Phase::running || thread.line.cpu != event.cpu)
      arrive(thread, event.time, event.cpu);
  } else {
    thread.exited = true;
    if (quality_.scope == SchedScope::tasks && event.cpu != Cpu::any)
      depart(thread, event, 'X', nullptr);
  }
}

void ThreadTracker::open_gap(Cpu cpu) {
  had_loss_ = true;
  pairer_.note_loss(cpu);
  if (!std::exchange(state_of(cpu).in_gap, true)) gaps_.push_back(cpu);
  state_of(cpu).current = nullptr;
  observer_.on_gap(cpu);
}

void ThreadTracker::close_gap(Cpu cpu) {
  had_loss_ = true;
  pairer_.note_loss(cpu);
  observer_.on_gap(cpu);
  std::erase_if(gaps_, [&](Cpu open) {
    const bool closes = cpu == Cpu::any || cpu == open;
    if (closes) state_of(open).in_gap = false;
    return closes;
  });
}

[[gnu::always_inline]] inline void ThreadTracker::apply(const SchedEvent& event) {
  if (event.kind == SchedEventKind::runtime) return account(event);
  if (event.kind == SchedEventKind::context_switch) return switch_threads(event);
  if (event.kind <= SchedEventKind::first_wakeup) return wake(event);
  if (event.kind == SchedEventKind::migration) return migrate(event);
  if (event.kind == SchedEventKind::loss) return close_gap(event.cpu);
  if (event.kind != SchedEventKind::final_loss) apply_task_event(event);
}

void ThreadTracker::apply(std::span<const SchedEvent> events) {
  for (const SchedEvent& event : events) {
    if (!gaps_.empty()) [[unlikely]] {
      pairer_.note_loss(gaps_.back());
    }
    apply(event);
    if (event.gap_follows) [[unlikely]] {
      open_gap(event.cpu);
    }
  }
}

}  // namespace reperf
