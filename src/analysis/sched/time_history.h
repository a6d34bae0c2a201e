#pragma once

#include <map>
#include <vector>
#include "analysis/sched/schedule.h"
#include "analysis/spans/sinks/durations.h"
#include "reading/samples/sample_filter.h"

namespace reperf {

struct TimeHistoryOptions {
  /// Only its CPUs, processes and threads count.
  SampleFilter filter;
  /// Stays that reach beyond it are cut.
  TimeRange window;
  /// Ranges of the kernel's priorities, both ends included. Empty for all.
  std::vector<std::pair<i32, i32>> priorities;
  bool lists_rows = true;
  bool sums_up = false;
  bool wakeups = false;
  bool migrations = false;
  /// Only switches to and from the idle task. The sums are of the idle time after each thread.
  bool idle_only = false;
  /// Keeps what percentiles need.
  bool distributions = false;
  std::optional<u32> most_frames;
};

/// The end of a stay on a CPU, a wake-up or a migration.
struct TimeHistoryRow {
  Timestamp time{};
  Cpu cpu = Cpu::any;
  SchedEventKind kind = SchedEventKind::context_switch;
  char state = SchedEvent::kRunnable;
  const ThreadName* thread = nullptr;
  /// Who runs next, is woken or is moved. Null if the next is unknown.
  const ThreadName* other = nullptr;
  Measured wait;
  Measured delay;
  Measured before_migration;
  Measured run;
  const ChainText* chain = nullptr;
  std::optional<i32> priority;
  Cpu from = Cpu::any;
  Cpu to = Cpu::any;
  /// The name that the switch itself gives for the next.
  RawComm next_comm{};
};

/// Takes the rows. What they point to lasts until `finish` has returned.
class TimeHistorySink {
 public:
  virtual ~TimeHistorySink() = default;
  /// Called in order. It leaves `rows` empty.
  virtual void add(std::vector<TimeHistoryRow>& rows) = 0;
  /// Called by several workers at once, for work that needs no order.
  virtual void help() = 0;
  virtual void finish() = 0;
};

struct ThreadTimes {
  ThreadName name;
  Tid parent = Tid::none;
  bool exited = false;
  /// `runs` lacks those whose length is unknown.
  u64 stays = 0;
  u64 migrations = 0;
  Durations runs;
  Durations delays;
  /// The waits between stays, by the state in which the thread had left.
  u64 sleep = 0;
  u64 io_wait = 0;
  u64 preempted = 0;
};

struct CpuIdleTimes {
  /// Whether any event was written there.
  bool active = false;
  u64 nanos = 0;
  /// With `idle_only`: by the chain of the thread that left the CPU idle.
  std::map<ChainText, Durations> by_chain;
};

struct TimeHistorySummary {
  std::vector<ThreadTimes> threads;
  /// By CPU. Empty for a recording of tasks, which cannot tell.
  std::vector<CpuIdleTimes> cpus;
  /// Those of the idle task too.
  u64 switches = 0;
  /// From the first switch to the last.
  u64 nanos = 0;
  ScheduleQuality quality;
};

/// The analysis of `sched timehist`: each stay on a CPU, with the wait and the delay before it.
TimeHistorySummary trace_time_history(Session& session, const TimeHistoryOptions& options,
                                      TimeHistorySink& sink);

}  // namespace reperf
