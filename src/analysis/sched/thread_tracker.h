#pragma once

#include <absl/container/flat_hash_map.h>
#include <deque>
#include <vector>
#include "analysis/sched/schedule.h"
#include "analysis/spans/span_pairer.h"

namespace reperf {

/// Follows each thread through its three phases, which are back-to-back spans:
///
///     running --switch--> asleep --wake-up--> runnable --switch--> running
///        `------------- preemption -------------^
///
/// Any of these steps may be missing, above all in a recording of tasks. A time is known only if
/// both its ends were seen and no loss could lie between them. A waiting thread could have run
/// anywhere, so a loss on any CPU voids its span.
class ThreadTracker {
 public:
  explicit ThreadTracker(SchedObserver& observer) : observer_(observer) {}

  /// Must come before the first event.
  void start(SchedScope scope);
  void apply(std::span<const SchedEvent> events);
  /// This CPU's records are missing from now until its next `loss` event.
  void open_gap(Cpu cpu);
  ScheduleQuality finish();

 private:
  /// A thread that moves more often in one wait has its last move replaced.
  static constexpr size_t kMostMoves = 16;

  enum class Phase : u8 { unseen, running, asleep, runnable };

  struct Thread : SchedThread {
    SpanIdentity identity{};
    SpanPairer::Timeline line;
    Phase phase = Phase::unseen;
    /// Its name is from a record of tasks, and not from a tracepoint.
    bool named_by_record = false;
    /// sched_waking may come just before the switch that it undoes.
    bool woken_while_running = false;
    char left_as = SchedEvent::kRunnable;
    /// From when it left its CPU to the start of `line`.
    Measured waited;
    Arrival arrival;
    RawComm comm{};
    std::vector<QueueMove> moves;
    /// Where the last of those led.
    Cpu moved_to = Cpu::any;
  };

  struct CpuState {
    Thread* current = nullptr;
    bool in_gap = false;
  };

  void apply(const SchedEvent& event);
  void apply_task_event(const SchedEvent& event);
  void switch_threads(const SchedEvent& event);
  void wake(const SchedEvent& event);
  void migrate(const SchedEvent& event);
  void account(const SchedEvent& event);
  void arrive(Thread& thread, Timestamp time, Cpu cpu);
  void depart(Thread& thread, const SchedEvent& event, char state, const Thread* next);
  void close_gap(Cpu cpu);
  /// What stands for a time whose beginning was not seen.
  [[nodiscard]] Measured unseen_start(bool after_loss) const;

  Thread& find(Tid tid, Cpu cpu);
  Thread& look_up(Tid tid, Cpu cpu);
  /// Also takes the name, if the thread has no better one.
  Thread& find_named(Tid tid, Cpu cpu, const RawComm& comm);
  Thread& actor_of(const SchedEvent& event);
  /// The next use of the thread's tid is another thread.
  void retire(Thread& thread);
  void rename(Thread& thread, Pid pid, Tid tid, const RawComm& comm);
  CpuState& state_of(Cpu cpu);

  SchedObserver& observer_;
  ScheduleQuality quality_;
  SpanPairer pairer_{{}};
  std::deque<Thread> threads_;
  std::deque<ThreadName> names_;
  absl::flat_hash_map<SpanIdentity, Thread*> living_;
  /// A cache of `living_`, by the low bits of the identity.
  std::array<Thread*, 1024> recent_{};
  std::vector<CpuState> cpus_;
  /// The CPUs that are in a gap.
  std::vector<Cpu> gaps_;
  bool had_loss_ = false;
};

}  // namespace reperf
