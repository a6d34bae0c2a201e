#pragma once

#include <functional>
#include <optional>

#include "capture/names/name_feed.h"
#include "capture/run/run.h"
#include "capture/sampling/sampler.h"
#include "format/files/sources/round_source.h"
#include "live/live_rings.h"
#include "reading/session/session.h"

namespace reperf {

/// What a live view does. The loop calls these one at a time, on its own thread.
struct LiveView {
  /// Runs one of the session's visits, the same each time. The visit returns when the loop has
  /// something else to do, and the next one goes on from there.
  std::function<void()> consume;

  std::optional<Milliseconds> interval;
  /// Called at the end of each interval, once its records have been consumed. With an interval,
  /// the history forgets only right after a tick; without one, after any `consume`.
  std::function<void()> tick;

  /// A descriptor to watch, and what to call when it is readable or a signal has come. Returning
  /// false ends the run.
  int input_fd = -1;
  std::function<bool()> take_input;
};

class LiveLoop;

/// What only a run that may last for months needs.
struct LastingRun {
  /// Where the unwinder and the session look first for binaries.
  std::shared_ptr<const Attachments> files;
  /// The loop whose command and signals this one takes over when it starts. The options of the
  /// first in such a line must outlive them all.
  const LiveLoop* predecessor = nullptr;
  /// The run goes on after the last observed task has ended.
  bool outlasts_tasks = false;
};

/// Samples a target and hands the records straight to one Session, with no file in between:
///
///     LiveLoop loop(options, sources, environment);
///     Session session(loop.open(), {});
///     loop.run(session, {.consume = [&] { session.visit_samples(...); }, ...});
///
/// The session lasts for the whole run, so symbols are loaded once.
class LiveLoop {
 public:
  /// The arguments must outlive it. It opens the events, which stay off.
  LiveLoop(const CaptureOptions& options, const EventSources& sources, RunEnvironment& environment,
           const LastingRun& lasting = {});

  /// The recording to make the session of. Call it once.
  Recording open();

  Sampler& sampler() { return sampler_; }
  /// See LiveRings. Call it before `start`.
  void leave_tasks_to(LiveRings::TaskSupplier supplier) {
    rings_.leave_tasks_to(std::move(supplier));
  }
  [[nodiscard]] Pid command_pid() const { return run_->command_pid(); }

  /// Switches the events on and releases the command. `run` does so if need be.
  void start();

  /// Returns when the run has ended and all records are consumed. No tick follows the last ones.
  void run(Session& session, const LiveView& view);

  /// These two replace `run` for a caller that has a loop of its own. They use only the view's
  /// `consume` and `input_fd`. The first consumes until there may be input, and returns false once
  /// the run has ended. The second, after that, consumes all that has been sampled so far.
  bool run_until_input(Session& session, const LiveView& view);
  void catch_up(Session& session, const LiveView& view);
  /// Makes `run_until_input` return by then.
  void wake_at(Clock::time_point time) { next_tick_ = time; }
  /// After `run_until_input`, switches the events off and consumes the rest. The command goes on.
  void stop(Session& session, const LiveView& view);

  RunOutcome finish();
  /// Why some call chains follow frame pointers; empty if none does. `finish` passes it on.
  [[nodiscard]] std::string call_graph_note() const { return rings_.call_graph_note(); }

 private:
  using Supply = RoundSource::Supply;
  /// What the source supplies next.
  enum class Step : u8 {
    existing_tasks,
    round,
    round_without_waiting,
    settling_round,
    pause,
    last_round,
    last_losses,
    end
  };

  void consume_from(Step step, Session& session, const LiveView& view);
  Supply supply(std::string& records);
  /// Sleeps until there are records or something else to do, and returns the step after the round.
  Step wait();
  void append_unreported_losses(std::string& records);

  const Schedule& schedule_;
  const Notify& notify_;
  bool ends_with_tasks_;
  std::shared_ptr<Run> run_;
  Sampler sampler_;
  Recording recording_;
  LiveRings rings_;
  NameFeed name_feed_;
  std::vector<std::string> guest_problems_;
  /// Set by `start`.
  std::optional<std::string> existing_tasks_;

  /// These two are set during `run`.
  const Session* session_ = nullptr;
  const LiveView* view_ = nullptr;
  Step next_ = Step::existing_tasks;
  std::optional<Clock::time_point> next_tick_;
  bool tick_due_ = false;
  std::vector<pollfd> watched_;
};

}  // namespace reperf
