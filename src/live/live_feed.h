#pragma once

#include "capture/recording/task_table.h"
#include "capture/sampling/sampler.h"
#include "format/files/recording.h"

namespace reperf {

/// What a live view does besides analysing. Both are called while the analysis waits for records.
struct LiveHooks {
  std::optional<Milliseconds> interval;
  /// Called at each interval's end, once all of its records have been analysed.
  std::function<void()> tick;
  /// A descriptor to watch, and what to call after each wait; it returns false to end the run.
  int input_fd = -1;
  std::function<bool()> take_input;
};

/// Samples a target and hands the records straight to an analysis, with no file in between.
class LiveFeed {
 public:
  /// The arguments must outlive it. Nothing starts until `start` is called or a part is read.
  LiveFeed(const CaptureOptions& options, const EventSources& sources, RunEnvironment& environment);

  void start();

  /// An analysis remembers every task that it has seen, so a long run comes in parts that each
  /// start afresh with the tasks that still exist. Nothing once the run has ended.
  std::optional<Recording> next_part(const LiveHooks& hooks);

  /// The records that were dropped so far.
  [[nodiscard]] u64 lost() const { return lost_; }

  RunOutcome finish() { return run_.finish(); }

 private:
  enum class Phase : u8 { unstarted, resuming, running, settling, due, ended };

  bool supply(const LiveHooks& hooks, std::string& records);
  bool wait(const LiveHooks& hooks);
  void stop(std::string& records);
  void take_note(Bytes records);

  const CaptureOptions& options_;
  const Schedule& schedule_;
  Run run_;
  Sampler sampler_;
  Features features_;
  TaskTable tasks_;
  Phase phase_ = Phase::unstarted;
  std::optional<Clock::time_point> next_tick_;
  u64 task_records_ = 0;
  u64 lost_ = 0;
};

}  // namespace reperf
