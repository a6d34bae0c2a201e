#include "capture/run/stop_signals.h"

#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <string_view>
#include <tuple>

#include "base/files/output_wait.h"
#include "base/files/temporary_name.h"

namespace reperf {
namespace {

constexpr unsigned kStallSeconds = 3;

/// All that the handlers share with the program. They can reach nothing but static memory.
struct StopState {
  /// Until it is taken; negative if the terminal sent it.
  std::atomic<int> waiting_signal = 0;
  std::atomic<int> first_signal = 0;
  std::atomic<Pid> command = Pid::none;
  /// `OutputWait::ended` at the last tick, and for how many ticks it has stood still.
  std::atomic<u32> ended_writes = 0;
  std::atomic<unsigned> stalled_seconds = 0;
} stop_state;

void unblock_signal(int number) {
  sigset_t set;
  ::sigemptyset(&set);
  ::sigaddset(&set, number);
  ::pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
}

void give_up_on_reader() {
  constexpr std::string_view kMessage =
      "reperf: stopped with output unwritten, since its reader takes no more\n"
      "  Write to a file, or to a program that keeps reading.\n";
  if (pollfd errors{STDERR_FILENO, POLLOUT, 0}; ::poll(&errors, 1, 0) == 1)
    std::ignore = ::write(STDERR_FILENO, kMessage.data(), kMessage.size());
  StopSignals::abandon_run();
  const int number = stop_state.first_signal;
  std::ignore = std::signal(number, SIG_DFL);
  unblock_signal(number);
  std::ignore = std::raise(number);
  // A container's first process is immune to its own signals.
  ::_exit(128 + number);
}

void check_for_stall(int /*unused*/) {
  const u32 ended = OutputWait::ended();
  if (stop_state.ended_writes.exchange(ended) != ended || !OutputWait::is_waiting()) {
    stop_state.stalled_seconds = 0;
  } else if (++stop_state.stalled_seconds >= kStallSeconds) {
    give_up_on_reader();
  }
  ::alarm(1);
}

void note_stop_signal(int number, siginfo_t* info, void* /*unused*/) {
  const int saved = errno;
  int none = 0;
  stop_state.waiting_signal.compare_exchange_strong(none,
                                                    info->si_code == SI_KERNEL ? -number : number);
  if (none = 0; stop_state.first_signal.compare_exchange_strong(none, number)) {
    stop_state.ended_writes = OutputWait::ended();
    struct sigaction ticking {};
    ticking.sa_handler = check_for_stall;
    ticking.sa_flags = SA_RESTART;
    ::sigaction(SIGALRM, &ticking, nullptr);
    ::alarm(1);
  }
  ::kill(::getpid(), SIGCHLD);
  errno = saved;
}

}  // namespace

StopSignals::StopSignals() {
  stop_state.waiting_signal = 0;
  stop_state.first_signal = 0;
  stop_state.stalled_seconds = 0;
  ::sigaction(SIGALRM, nullptr, &original_alarm_action_);
  struct sigaction noting {};
  noting.sa_sigaction = note_stop_signal;
  noting.sa_flags = SA_SIGINFO | SA_RESTART;
  for (size_t index = 0; index < kNumbers.size(); ++index) {
    ::sigaction(kNumbers[index], nullptr, &original_actions_[index]);
    // Under nohup, a hang-up must stay ignored.
    if (kNumbers[index] != SIGHUP || original_actions_[index].sa_handler != SIG_IGN)
      ::sigaction(kNumbers[index], &noting, nullptr);
  }
}

std::optional<CaughtSignal> StopSignals::take() {
  const int number = stop_state.waiting_signal.exchange(0);
  if (number == 0) return std::nullopt;
  return CaughtSignal{number < 0 ? -number : number, number < 0};
}

void StopSignals::set_command(Pid command) { stop_state.command = command; }

void StopSignals::abandon_run() {
  if (const Pid command = stop_state.command; command != Pid::none) ::kill(raw(command), SIGTERM);
  TemporaryName::remove_all();
}

void StopSignals::restore() const {
  for (size_t index = 0; index < kNumbers.size(); ++index)
    ::sigaction(kNumbers[index], &original_actions_[index], nullptr);
  if (stop_state.first_signal == 0) return;
  // Ignoring the signal discards a tick that is already on its way.
  std::ignore = std::signal(SIGALRM, SIG_IGN);
  ::alarm(0);
  ::sigaction(SIGALRM, &original_alarm_action_, nullptr);
}

}  // namespace reperf
