#include "capture/run/run.h"

#include <cerrno>

#include <unistd.h>

#include "base/files/destination.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

/// The time that a command gets to act on the terminal's own signal before we send ours.
constexpr Milliseconds kGracePeriod{2000};
/// When a switch is made again: once a birth has usually ended, and once more for a busy machine.
constexpr Milliseconds kFirstRepeat{10};
constexpr Milliseconds kLastRepeat{200};

void sleep_on(std::span<pollfd> watched, std::optional<Clock::time_point> deadline) {
  const auto left =
      deadline ? std::max<i64>(0, std::chrono::nanoseconds(*deadline - Clock::now()).count()) : 0;
  const timespec timeout{left / static_cast<i64>(kNanosPerSecond),
                         left % static_cast<i64>(kNanosPerSecond)};
  if (::ppoll(watched.data(), watched.size(), deadline ? &timeout : nullptr, nullptr) < 0 &&
      errno != EINTR) {
    throw system_error("cannot wait for events", errno);
  }
}

std::optional<Clock::time_point> next_of(const std::vector<Clock::time_point>& latest_first) {
  return latest_first.empty() ? std::nullopt : std::optional(latest_first.back());
}

}  // namespace

RunEnvironment::RunEnvironment(const Schedule& run_schedule, Notify notify_user)
    : schedule(run_schedule), notify(std::move(notify_user)), signals(std::in_place) {
  ::getrlimit(RLIMIT_NOFILE, &descriptor_limit);
  if (schedule.control) control.emplace(*schedule.control);
}

void RunEnvironment::reserve_for_recording(const std::string& path) {
  if (writes_into(path, STDERR_FILENO)) {
    throw Error("the recording would be mixed with the messages on standard error",
                "Send the two to different places.");
  }
  keeps_stdout = path == "-" || writes_into(path, STDOUT_FILENO);
}

Run::Run(const Target& target, RunEnvironment& environment)
    : target_(target), environment_(environment) {
  std::vector<std::string> variables = environment.runtimes.prepare(target);
  if (target.command.empty()) return;
  workload_.emplace(target.command, std::move(variables), environment.signals.value(),
                    environment.descriptor_limit, environment.keeps_stdout);
  environment.runtimes.set_command(workload_->pid());
}

void Run::start(EventSwitch event_switch) {
  if (std::exchange(event_switch_, std::move(event_switch))) return;
  const Schedule& schedule = environment_.schedule;
  if (schedule.starts_late()) environment_.notify("Events disabled");
  if (workload_) workload_->release();
  const Clock::time_point now = Clock::now();
  if (schedule.delay > Milliseconds(0)) enable_at_ = now + schedule.delay;
  if (schedule.timeout) stop_at_ = enable_at_.value_or(now) + *schedule.timeout;
  for (const Milliseconds toggle : schedule.toggles)
    toggles_.insert(toggles_.begin(), now + toggle);
  if (target_.names_tasks() && !schedule.starts_late()) plan_repeat(true, "");
}

void Run::plan_repeat(bool enabled, std::string_view name) {
  if (target_.is_cpu_wide()) return;
  const Clock::time_point now = Clock::now();
  repeat_ = {enabled, std::string(name), {now + kLastRepeat, now + kFirstRepeat}};
}

bool Run::wait(std::vector<pollfd>& watched, std::optional<Clock::time_point> deadline) {
  for (const auto& own : {enable_at_, stop_at_, next_of(repeat_.times), next_of(toggles_)}) {
    if (own && (!deadline || *own < *deadline)) deadline = own;
  }
  const size_t given = watched.size();
  watched.push_back({environment_.signal_fd(), POLLIN, 0});
  watched.push_back({environment_.control ? environment_.control->fd() : -1, POLLIN, 0});
  sleep_on(watched, deadline);
  if (watched[given].revents != 0) take_signals();
  if (watched[given + 1].revents != 0) take_commands();
  watched.resize(given);
  keep_schedule();
  return !over_;
}

void Run::take_signals() {
  while (const auto caught = environment_.signals ? environment_.signals->take() : std::nullopt) {
    if (caught->number == SIGUSR2) dump_requested_ = true;
    if (SignalWatch::asks_to_stop(caught->number)) {
      over_ = true;
      ++interruptions_;
      if (!interruption_) interruption_ = caught;
    }
  }
  if (workload_ && workload_->poll_exit()) over_ = true;
}

void Run::take_commands() {
  if (!environment_.control) return;
  ControlChannel& control = *environment_.control;
  control.receive();
  while (const auto command = control.next()) {
    if (is_one_of(command->verb, "enable disable")) {
      switch_events(command->verb == "enable", command->argument);
    } else if (command->verb == "stop") {
      over_ = true;
    } else if (command->verb == "snapshot") {
      dump_requested_ = true;
    } else if (command->verb != "ping") {
      environment_.notify(formatted(
          "Unknown control command '{}'; there are enable, disable, snapshot, stop and ping",
          printable(command->verb)));
    }
    control.acknowledge();
  }
}

void Run::switch_events(bool enabled, std::string_view name) {
  const std::string_view state = enabled ? "enabled" : "disabled";
  if (!event_switch_(enabled, name)) {
    environment_.notify(formatted("There is no event '{}'", printable(name)));
  } else {
    plan_repeat(enabled, name);
    environment_.notify(name.empty() ? formatted("Events {}", state)
                                     : formatted("Event {} {}", printable(name), state));
  }
}

void Run::keep_schedule() {
  if (enable_at_ && Clock::now() >= *enable_at_) {
    enable_at_.reset();
    switch_events(true, "");
  }
  while (Clock::now() >= next_of(toggles_).value_or(Clock::time_point::max())) {
    toggles_.pop_back();
    switch_events(toggles_.size() % 2 == 0, "");
  }
  if (Clock::now() >= next_of(repeat_.times).value_or(Clock::time_point::max())) {
    repeat_.times.pop_back();
    event_switch_(repeat_.enabled, repeat_.name);
  }
  if (stop_at_ && Clock::now() >= *stop_at_) over_ = true;
}

RunOutcome Run::finish() {
  RunOutcome outcome;
  take_signals();
  const unsigned earlier_interruptions = interruptions_;
  std::optional<Clock::time_point> terminate_at = Clock::now();
  if (interruption_ && interruption_->from_terminal) *terminate_at += kGracePeriod;
  while (workload_ && !(outcome.command = workload_->poll_exit()) &&
         interruptions_ == earlier_interruptions) {
    if (terminate_at && Clock::now() >= *terminate_at) {
      terminate_at.reset();
      workload_->terminate();
      outcome.command_terminated = true;
    }
    pollfd signals{environment_.signal_fd(), POLLIN, 0};
    sleep_on({&signals, 1}, terminate_at);
    take_signals();
  }
  environment_.runtimes.finish(environment_.notify);
  if (interruption_) outcome.interrupted_by = interruption_->number;
  return outcome;
}

}  // namespace reperf
