#include "capture/run/signal_watch.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"

namespace reperf {

SignalWatch::SignalWatch() {
  sigset_t watched;
  ::sigemptyset(&watched);
  for (const int number : {SIGINT, SIGTERM, SIGCHLD, SIGPIPE, SIGXFSZ, SIGUSR2})
    ::sigaddset(&watched, number);
  // Under nohup, a hang-up must stay ignored.
  struct sigaction action {};
  if (::sigaction(SIGHUP, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
    ::sigaddset(&watched, SIGHUP);
  fd_.reset(::signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd_)
    throw system_error("cannot watch for signals", errno,
                       "Raise the limit on open files (ulimit -n).");
  ::pthread_sigmask(SIG_BLOCK, &watched, &original_mask_);
  // If SIGCHLD were ignored, the kernel would discard the command's exit status.
  action = {};
  ::sigaction(SIGCHLD, &action, &original_child_action_);
}

SignalWatch::~SignalWatch() {
  while (take()) {
  }
  restore();
}

std::optional<CaughtSignal> SignalWatch::take() const {
  signalfd_siginfo info{};
  if (::read(fd_.get(), &info, sizeof info) != sizeof info) return std::nullopt;
  return CaughtSignal{static_cast<int>(info.ssi_signo), info.ssi_code == SI_KERNEL};
}

void SignalWatch::restore() const {
  ::sigaction(SIGCHLD, &original_child_action_, nullptr);
  ::pthread_sigmask(SIG_SETMASK, &original_mask_, nullptr);
}

}  // namespace reperf
