#include "capture/run/signal_watch.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"

namespace reperf {

SignalWatch::SignalWatch() {
  sigset_t watched;
  ::sigemptyset(&watched);
  for (const int number : {SIGCHLD, SIGPIPE, SIGXFSZ, SIGUSR2}) ::sigaddset(&watched, number);
  fd_.reset(::signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd_) throw system_error("cannot watch for signals", errno);
  ::pthread_sigmask(SIG_BLOCK, &watched, &original_mask_);
  // If SIGCHLD were ignored, the kernel would discard the command's exit status.
  const struct sigaction usual {};
  ::sigaction(SIGCHLD, &usual, &original_child_action_);

  stop_signals_.emplace();
  // Whoever started us may have left these blocked.
  sigset_t handled;
  ::sigemptyset(&handled);
  ::sigaddset(&handled, SIGALRM);
  for (const int number : StopSignals::kNumbers) ::sigaddset(&handled, number);
  ::pthread_sigmask(SIG_UNBLOCK, &handled, nullptr);
}

SignalWatch::~SignalWatch() {
  stop_signals_.reset();
  while (take()) {
  }
  restore();
}

std::optional<CaughtSignal> SignalWatch::take() const {
  if (const auto stop = StopSignals::take()) return stop;
  signalfd_siginfo info{};
  if (::read(fd_.get(), &info, sizeof info) != sizeof info) return std::nullopt;
  return CaughtSignal{static_cast<int>(info.ssi_signo), info.ssi_code == SI_KERNEL};
}

void SignalWatch::restore() const {
  if (stop_signals_) stop_signals_->restore();
  ::sigaction(SIGCHLD, &original_child_action_, nullptr);
  ::pthread_sigmask(SIG_SETMASK, &original_mask_, nullptr);
}

}  // namespace reperf
