#include "fleet/sql/trino_signals.h"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <mutex>

#include "base/error.h"

namespace reperf {
namespace {

constexpr std::array kHeldSignals{SIGINT, SIGTERM, SIGHUP};
constexpr std::chrono::milliseconds kHeldSignalLook{100};
constexpr std::chrono::milliseconds kLongestSignalHold{3000};

bool is_held_signal_pending() {
  sigset_t pending{};
  ::sigpending(&pending);
  return std::ranges::any_of(kHeldSignals,
                             [&](int number) { return sigismember(&pending, number) == 1; });
}

/// A server that does not answer must not keep the process alive.
void release_overdue_signal(const std::stop_token& stop, sigset_t earlier_mask) {
  std::mutex mutex;
  std::condition_variable_any never;
  std::unique_lock lock(mutex);
  const auto has_slept = [&](std::chrono::milliseconds time) {
    return !never.wait_for(lock, stop, time, [&] { return stop.stop_requested(); });
  };
  while (!is_held_signal_pending()) {
    if (!has_slept(kHeldSignalLook)) return;
  }
  if (has_slept(kLongestSignalHold)) ::pthread_sigmask(SIG_SETMASK, &earlier_mask, nullptr);
}

}  // namespace

HeldSignals::HeldSignals() {
  sigset_t held{};
  sigemptyset(&held);
  for (const int number : kHeldSignals) {
    // An ignored signal would become pending too.
    struct sigaction action {};
    if (::sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
      sigaddset(&held, number);
  }
  ::pthread_sigmask(SIG_BLOCK, &held, &earlier_mask_);
  try {
    watcher_ = std::jthread(release_overdue_signal, earlier_mask_);
  } catch (const std::system_error&) {
    ::pthread_sigmask(SIG_SETMASK, &earlier_mask_, nullptr);
  }
}

HeldSignals::~HeldSignals() { ::pthread_sigmask(SIG_SETMASK, &earlier_mask_, nullptr); }

void HeldSignals::throw_if_pending() {
  if (is_held_signal_pending()) throw Error("the query was interrupted");
}

}  // namespace reperf
