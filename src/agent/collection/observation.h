#pragma once

#include "agent/collection/brief_threads.h"
#include "agent/collection/observed_processes.h"
#include "agent/collection/task_feed.h"
#include "agent/labels/owner_table.h"
#include "analysis/profile/profiler.h"
#include "live/live_loop.h"

namespace reperf {

/// One opening of an agent's events, with the session that reads them.
class Observation {
 public:
  /// The sources and the environment must outlive it. See `LastingRun` for the predecessor.
  Observation(std::shared_ptr<const CaptureOptions> capture, const EventSources& sources,
              RunEnvironment& environment, const Observation* predecessor);

  void start();
  /// Consumes a round, at the deadline or before. False once the run has ended, and all is
  /// consumed.
  bool follow_until(Clock::time_point deadline);
  /// Consumes all that has been sampled.
  void catch_up() { loop_.catch_up(session_, view_); }
  /// Switches the events off, and consumes the rest. The successor has been started, so for a
  /// moment both have sampled. Only this one counts what came before now, and only that one the
  /// rest.
  void hand_over_to(Observation& successor);
  /// What has been consumed since the last call, as it may leave the machine.
  Profile take();
  RunOutcome finish() { return loop_.finish(); }

  /// Set if this process has been stopped or the machine suspended: since when.
  /// Later samples are left out until `resume`, since the rings had no room for most of them.
  [[nodiscard]] std::optional<Clock::time_point> stall() const { return stall_; }
  void resume();

  [[nodiscard]] const TaskHistory& history() const { return session_.history(); }
  [[nodiscard]] std::string call_graph_note() const { return loop_.call_graph_note(); }
  ObservedProcesses& processes() { return processes_; }

 private:
  void complete_round(std::string& records);
  void leave_out_after(Timestamp time);

  std::shared_ptr<const CaptureOptions> capture_;
  HeldFiles files_;
  LiveLoop loop_;
  TaskFeed feed_;
  ObservedProcesses processes_;
  OwnerTable owners_;
  BriefThreads brief_threads_;
  Session session_;
  ProfileOptions profile_options_;
  Profiler profiler_;
  LiveView view_;
  std::optional<Clock::time_point> stall_;
  /// Up to the last `take`.
  Losses losses_;
};

}  // namespace reperf
