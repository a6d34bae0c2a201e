#pragma once

#include <poll.h>

#include <chrono>
#include <functional>
#include <optional>

#include "capture/run/control_channel.h"
#include "capture/run/runtime_setup.h"
#include "capture/run/target.h"
#include "capture/run/workload.h"

namespace reperf {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::milliseconds;

/// When events are on, apart from the start and the end of the run.
struct Schedule {
  /// Negative: off until the control channel enables them.
  Milliseconds delay{0};
  std::optional<Milliseconds> timeout;
  /// After the delay, the events go off and on again in turn at these times from the start.
  std::vector<Milliseconds> toggles;
  /// The argument of --control.
  std::optional<std::string> control;

  [[nodiscard]] bool starts_late() const { return delay != Milliseconds(0); }
};

struct RunOutcome {
  std::optional<CommandExit> command;
  /// The signal that asked us to stop, or 0.
  int interrupted_by = 0;
  /// We ended the command ourselves, so its status means nothing.
  bool command_terminated = false;
};

/// Switches the events of that name, or all for an empty one. False if there is no such event.
using EventSwitch = std::function<bool(bool enabled, std::string_view name)>;

/// Stands for a run inside someone else's program, which leaves signals alone and has no command.
struct Embedded {};

/// The signals, schedule and control channel that all runs of a repeated command (-r) share.
struct RunEnvironment {
  explicit RunEnvironment(const Schedule& run_schedule, Notify notify_user);
  explicit RunEnvironment(Embedded /*unused*/) : notify([](std::string_view) {}) {}

  Schedule schedule;
  Notify notify;
  std::optional<SignalWatch> signals;
  rlimit descriptor_limit{};
  /// Standard output holds a recording, so the command's goes to standard error.
  bool keeps_stdout = false;
  std::optional<ControlChannel> control;
  RuntimeSetup runtimes;

  /// Keeps the command's output and our messages out of the recording that goes to `path`.
  void reserve_for_recording(const std::string& path);

  [[nodiscard]] int signal_fd() const { return signals ? signals->fd() : -1; }
};

/// One run under observation: its command, signals, delay, time limit and control channel.
class Run {
 public:
  /// Forks the target's command, if it has one, and holds it.
  Run(const Target& target, RunEnvironment& environment);

  [[nodiscard]] Pid command_pid() const { return workload_ ? workload_->pid() : Pid::none; }

  /// Releases the command and starts the schedule. A further call only replaces the switch.
  void start(EventSwitch event_switch);

  /// Sleeps until one of `watched` is ready, the deadline passes or the run ends, and fills in
  /// `revents`. Returns whether the run goes on.
  bool wait(std::vector<pollfd>& watched, std::optional<Clock::time_point> deadline);

  /// Whether SIGUSR2 or the control channel has asked for a dump since the last call.
  bool take_dump_request() { return std::exchange(dump_requested_, false); }

  /// Ends the command if it is still running, and waits for it; a further signal ends the wait.
  /// Then removes the files that its runtimes wrote for us.
  RunOutcome finish();

 private:
  /// A task that is born during a switch can keep the state from before it, and pass that on to its
  /// own children. So the latest switch is made again.
  struct Repeat {
    bool enabled;
    std::string name;
    /// When to repeat it, latest first.
    std::vector<Clock::time_point> times;
  };

  void plan_repeat(bool enabled, std::string_view name);
  void take_signals();
  void take_commands();
  void switch_events(bool enabled, std::string_view name);
  void keep_schedule();

  const Target& target_;
  RunEnvironment& environment_;
  std::optional<Workload> workload_;
  EventSwitch event_switch_;
  Repeat repeat_{};
  std::optional<Clock::time_point> enable_at_;
  std::optional<Clock::time_point> stop_at_;
  /// The schedule's toggles that are still to come, latest first.
  std::vector<Clock::time_point> toggles_;
  bool over_ = false;
  bool dump_requested_ = false;
  std::optional<CaughtSignal> interruption_;
  unsigned interruptions_ = 0;
};

}  // namespace reperf
