#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include "analysis/sched/sched_event.h"

namespace reperf {

class Session;

/// A duration, or the reason why there is none.
class Measured {
 public:
  constexpr Measured() = default;
  static constexpr Measured between(Timestamp start, Timestamp end) {
    return of(end < start ? kUnknown : end - start);
  }
  static constexpr Measured of(u64 nanos) {
    Measured measured;
    measured.nanos_ = nanos;
    return measured;
  }
  /// It began before a recording of the whole machine did. perf's text has 0 for it.
  static constexpr Measured before_recording() { return of(kBeforeRecording); }

  [[nodiscard]] constexpr bool known() const { return nanos_ < kBeforeRecording; }
  [[nodiscard]] constexpr bool has_text() const { return nanos_ != kUnknown; }
  /// 0 unless it is known.
  [[nodiscard]] constexpr u64 nanos() const { return known() ? nanos_ : 0; }

 private:
  static constexpr u64 kUnknown = ~u64{0};
  static constexpr u64 kBeforeRecording = kUnknown - 1;

  u64 nanos_ = kUnknown;
};

/// What a thread was called for a while. It never changes, so any worker may read it.
struct ThreadName {
  Pid pid = Pid::none;
  Tid tid = Tid::none;
  /// These are safe to print. The label is "comm[tid]" or "comm[tid/pid]".
  std::string comm;
  std::string label;

  [[nodiscard]] bool is_idle() const { return tid == Tid{0}; }
};

/// One life of a thread. A reused tid gets another, and each CPU has its own idle thread.
struct SchedThread {
  /// They count up from 0.
  u32 index = 0;
  Tid parent = Tid::none;
  const ThreadName* name = nullptr;
  bool exited = false;
  /// False for a bystander in a recording of tasks, of which only glimpses are seen.
  bool recorded = false;
};

/// When a waiting thread left a CPU's queue for another.
struct QueueMove {
  Timestamp time{};
  Cpu from = Cpu::any;
};

/// How a thread came to its CPU.
struct Arrival {
  /// Since it last left a CPU.
  Measured wait;
  /// The part of that in which it could have run, and of this the part before its last migration.
  Measured delay;
  Measured before_migration;
  /// The state in which it had left.
  char state = SchedEvent::kRunnable;
};

/// A stay on a CPU that has ended.
struct Departure {
  Arrival arrival;
  Measured run;
  char state = SchedEvent::kRunnable;
  /// Null at an exit in a recording of tasks, which ends before the last switch.
  const SchedThread* next = nullptr;
};

/// Is told what threads did, in time order, by one worker at a time. Threads and their names last
/// until `on_end` has returned.
class SchedObserver {
 public:
  virtual ~SchedObserver() = default;

  virtual void on_start(SchedScope /*scope*/) {}
  /// In a recording of tasks, `time` may lie before that of earlier calls.
  virtual void on_arrival(const SchedThread& /*thread*/, Timestamp /*time*/, Cpu /*cpu*/,
                          const Arrival& /*arrival*/, std::span<const QueueMove> /*moves*/) {}
  virtual void on_departure(const SchedThread& /*thread*/, const SchedEvent& /*event*/,
                            const Departure& /*departure*/) {}
  /// A wake-up or a migration. `actor` was running where the event was written.
  virtual void on_action(const SchedThread& /*actor*/, const SchedThread& /*subject*/,
                         const SchedEvent& /*event*/) {}
  /// The scheduler's own account of some CPU time.
  virtual void on_runtime(const SchedThread& /*thread*/, const SchedEvent& /*event*/) {}
  /// From now on it is not known who runs on this CPU, or on any.
  virtual void on_gap(Cpu /*cpu*/) {}
  /// After each run of records.
  virtual void on_pause() {}
  virtual void on_end() {}

  /// Called by every worker before it reads a run, at the same time as the other members. This is
  /// the place for work that needs no order.
  virtual void help() {}
};

/// What the user should know about a schedule.
struct ScheduleQuality {
  SchedScope scope = SchedScope::machine;
  u64 switches = 0;
  u64 lost_events = 0;
  /// The times that were left out because a loss could have touched them.
  u64 voided = 0;
  /// The arrivals that were worked out from the scheduler's accounts of run time.
  u64 estimated_arrivals = 0;
  /// The arrivals from a sleep whose wake-up was not recorded.
  u64 unseen_wakeups = 0;
};

/// The number of CPUs that the recorded machine had; 0 if the recording does not say.
size_t recorded_cpus(const Session& session);

/// Replays the session's schedule. With `most_frames`, switches have their call chains.
///
///     records -> SchedReader -> events -> SchedLookahead -> ThreadTracker -> observer
///                (workers)                (in order)
ScheduleQuality replay_schedule(Session& session, SchedObserver& observer,
                                std::optional<u32> most_frames = {});

}  // namespace reperf
