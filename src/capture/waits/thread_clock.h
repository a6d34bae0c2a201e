#pragma once

#include <functional>
#include "capture/waits/wait_steps.h"

namespace reperf {

/// A part of a thread's life.
struct LifeInterval {
  Task task;
  Cpu cpu = Cpu::any;
  u64 cgroup = 0;
  Timestamp end{};
  u64 nanos = 0;
  /// None for running code.
  std::optional<Mark> mark;
  /// May be null.
  SharedChain chain;
  WallNote note = WallNote::exact;
  /// It is part of a wait that the thread chose; and the last part.
  bool is_voluntary = false;
  bool ends_wait = false;
};

/// What all threads' clocks share.
struct ClockSetting {
  std::function<void(const LifeInterval&)> write;

  /// Whether the clock also ticks in the kernel.
  bool ticks_in_kernel = true;
  /// Whether the kernel reports switches at present.
  bool reports_switches = true;
};

/// Accounts for every nanosecond of one thread's life, exactly once.
///
/// While switches are reported, the thread is known to run or to wait. A wait is written as it was,
/// with the stack of its switch or of a look. Running time is owed to the next tick, whose stack it
/// gets. Otherwise the phase is unknown: at each look, the scheduler's totals say how much of the
/// time since the last was spent running, runnable and asleep.
///
/// Sleep that no stack is known for is shared among the stacks that looks have caught. A look
/// catches a short wait with a probability of its length over the interval between looks, so each
/// such stack claims one interval. If the wake-ups are seen, each wait is written where it was, and
/// a short one without a stack borrows the last that was caught, which comes to the same.
class ThreadClock {
 public:
  /// The setting must outlive it.
  ThreadClock(const ClockSetting& setting, Task task, Timestamp now)
      : setting_(&setting), task_(task), since_(now) {}

  /// Forgets the time so far, and what the thread is doing.
  void start(Timestamp now);
  /// For a thread that was just created, and so is runnable.
  void begin_life(Timestamp now, Tid parent);
  /// For any step of this thread but `birth` and `wake`. Its chain, if any, has been unwound.
  void apply(const WaitStep& step);
  /// Keeps only the stack of a look.
  void remember_look(const WaitStep& step) {
    if (step.look->stack) last_look_ = step.chain;
  }
  void be_woken(Timestamp now, Tid waker);
  /// It has woken another thread, perhaps from within its exit.
  void wake_another(Timestamp now);
  /// Writes all that is certain. A wait goes on.
  void flush(Timestamp now);
  /// Writes everything, and leaves the phase unknown.
  void close(Timestamp now);

  /// Its wake-ups will be seen from now on.
  void expect_wakes() { sees_wakes_ = true; }

  [[nodiscard]] Task task() const { return task_; }
  [[nodiscard]] bool has_exited() const { return phase_ == Phase::exited; }
  [[nodiscard]] Timestamp accounted_until() const { return since_; }
  /// Whether only a look could tell what it is doing, or where it sleeps.
  [[nodiscard]] bool needs_look() const;

 private:
  enum class Phase : u8 { unknown, running, waiting, exited };

  struct Wait {
    ThreadState state = ThreadState::runnable;
    bool is_voluntary = false;
    /// sched_switch has told its state.
    bool is_traced = false;
    Timestamp start{};
    /// The last time that a look found it asleep.
    Timestamp asleep_until{};
    /// Who made it runnable at `since_`.
    Tid waker = Tid::none;
    SharedChain chain;
  };

  struct Claim {
    SharedChain chain;
    ThreadState state;
    u64 nanos;
  };

  void tick(const WaitStep& step, Timestamp now);
  void switch_out(const WaitStep& step, Timestamp now);
  void switch_in(Timestamp now);
  void look(const WaitStep& step, Timestamp now);
  void estimate(const WaitStep& step, Timestamp now);
  void exec(Timestamp now);

  /// Returns the time since `since_`, and moves that on.
  i64 advance(Timestamp now);
  /// Accounts for time in the unknown phase that ticks have not taken as a wait of unknown kind.
  void bridge(Timestamp now);
  /// For a sleep that ends now, and is written as it was.
  void share_stack(Timestamp now);
  void write_wait(Timestamp until, ThreadState state, bool ends);
  /// Writes the wait so far; all of it if it `ends`, and else what is certain.
  void settle_wait(Timestamp now, bool ends);
  void claim(SharedChain chain, ThreadState state, u64 nanos, Timestamp now);
  void settle_claims(Timestamp now);
  void settle_running(Timestamp now);
  void write(LifeInterval interval) const;

  const ClockSetting* setting_;
  Task task_;
  Cpu cpu_{0};
  u64 cgroup_ = 0;
  Phase phase_ = Phase::unknown;
  bool sees_wakes_ = false;
  /// All before this has been written, or is owed.
  Timestamp since_;
  Wait wait_;
  /// From the sched_switch before a `switch_out`.
  std::optional<Wait> leaving_;
  /// A wake-up can come while the thread is still on its way to sleep.
  std::optional<Tid> early_waker_;
  SharedChain last_tick_;
  u64 tick_nanos_ = kNanosPerMilli;
  SharedChain last_look_;
  /// The last short wait with a stack, and for how much of the next ones that may stand.
  Claim lent_{};
  u64 look_interval_ = kNanosPerMilli;
  /// At the last look in the unknown phase.
  std::optional<SchedulerTotals> totals_;
  /// The scheduler's totals lag by up to a tick of its own, so these can be negative for a while.
  i64 running_owed_ = 0;
  i64 runnable_owed_ = 0;
  i64 asleep_owed_ = 0;
  std::vector<Claim> claims_;
};

}  // namespace reperf
