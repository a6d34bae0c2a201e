#pragma once

#include <memory>
#include <string>
#include <vector>
#include "format/records/samples/wall_samples.h"

namespace reperf {

/// A call chain, as a sample had it.
struct KeptChain {
  std::vector<u64> words;
  Address ip{};
  /// The sample's header: its mode, and how unwinding ended.
  u16 misc = 0;
};
using SharedChain = std::shared_ptr<const KeptChain>;

/// The scheduler's totals for a thread (/proc/PID/task/TID/schedstat).
struct SchedulerTotals {
  u64 running_nanos = 0;
  u64 runnable_nanos = 0;
  /// How often it has been given a CPU.
  u64 turns = 0;
};

/// The top of a sleeping thread's stack.
struct SleeperStack {
  Address pointer{};
  Address code{};
  std::string bytes;
};

/// What /proc has shown of a thread.
struct ThreadLook {
  SchedulerTotals totals;
  /// Set if the thread sleeps in a new place.
  std::optional<SleeperStack> stack;
  /// It sleeps where the last stack was read.
  bool in_same_place = false;
  /// Roughly the time until the next look.
  u64 interval_nanos = 0;
};

/// Something that bears on where a thread's time goes.
struct WaitStep {
  enum class Kind : u8 {
    /// The clock has sampled the thread.
    tick,
    /// sched_switch, with the stack and the state. `switch_out` follows at once.
    leave,
    switch_out,
    switch_in,
    /// sched_waking. `task` is the waker, unless that was an interrupt.
    wake,
    birth,
    exec,
    exit,
    /// A look at /proc.
    look,
    // The rest are about all threads.
    start,
    stop,
    /// The kernel stops reporting switches, and reports them again.
    pause,
    resume,
    loss,
  };

  Timestamp time{};
  Kind kind = Kind::tick;
  /// For `leave`, `switch_out` and `look`.
  ThreadState state = ThreadState::running;
  Task task;
  Cpu cpu = Cpu::any;
  /// For `birth`, the parent. For `leave` and `wake`, the thread that leaves or is woken, as the
  /// kernel numbers it outside all pid namespaces.
  Tid other = Tid::none;
  u64 cgroup = 0;
  /// For `tick`: the running time between two ticks of its clock.
  u64 tick_nanos = 0;
  SharedChain chain;
  std::unique_ptr<ThreadLook> look;
};

}  // namespace reperf
