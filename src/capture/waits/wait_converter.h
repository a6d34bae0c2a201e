#pragma once

#include "capture/draining/batch_queue.h"
#include "capture/waits/interval_writer.h"
#include "capture/waits/wait_watcher.h"

namespace reperf {

/// Replaces a round's ticks and context switches by samples of elapsed time.
///     ticks, switches, forks, exits (the round) --+
///                                                 +--> steps --> ThreadClocks --> IntervalWriter
///     wake-ups, looks, pauses (WaitWatcher) ------+
///
/// Waits are paired here, and not by the span engine, so that a recording holds finished
/// samples: perf reads them, any number of workers can, and a thread that sleeps for hours is in
/// each switched file, and in one whose recorder was killed.
class WaitConverter {
 public:
  /// Gives the chain of a sleeper's stack; null if there is none.
  using UnwindStack = std::function<SharedChain(Task, Timestamp, const SleeperStack&)>;

  /// `sampled` describes the rounds, and `stored` the results. The watcher and `sampled` must
  /// outlive it.
  WaitConverter(WaitWatcher& watcher, const EventList& sampled, const EventList& stored,
                UnwindStack unwind);
  WaitConverter(const WaitConverter&) = delete;
  WaitConverter& operator=(const WaitConverter&) = delete;

  void convert(Batch& round);

 private:
  /// Returns whether the record is used up.
  bool read(const Record& record);
  void read_sample(const Record& record, const RecordedEvent& event);

  void add_wakes(Timestamp horizon);
  void apply(WaitStep& step);
  void apply_to_all(const WaitStep& step);
  /// `waker` is null for one that is not observed.
  void apply_wake(const WaitStep& step, ThreadClock* waker);
  void add_thread(const WaitStep& step);
  void end_other_threads(const WaitStep& exec);
  /// Null for a thread that is not observed.
  ThreadClock* clock_of(Tid tid);
  ThreadClock* clock_of_kernel_thread(Tid kernel_tid);
  void flush(Timestamp now, bool all);

  WaitWatcher& watcher_;
  const EventList& events_;
  WaitEvents roles_;
  UnwindStack unwind_;
  IntervalWriter writer_;
  ClockSetting setting_;
  /// A command's observation starts with its exec.
  bool awaits_exec_;
  bool observing_ = false;
  /// Those that are still to be applied.
  std::vector<WaitStep> steps_;
  std::vector<WaitWatcher::Wake> wakes_;
  absl::flat_hash_map<Tid, ThreadClock> clocks_;
  /// Only inside a pid namespace.
  absl::flat_hash_map<Tid, Tid> tids_by_kernel_tid_;
  Timestamp horizon_{};
  Timestamp next_flush_{};
};

}  // namespace reperf
