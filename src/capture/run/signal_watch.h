#pragma once

#include <csignal>
#include <optional>

#include "base/files/file.h"
#include "capture/run/stop_signals.h"

namespace reperf {

/// While it lives, the signals that would end this process make a descriptor readable, and a full
/// disk or a closed pipe shows as an error from write. Create it before starting any thread.
class SignalWatch {
 public:
  SignalWatch();
  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;
  ~SignalWatch();

  [[nodiscard]] int fd() const { return fd_.get(); }
  /// Does not wait.
  [[nodiscard]] std::optional<CaughtSignal> take() const;

  /// Gives a forked child the signals that it would have had without us.
  void restore() const;

  static bool asks_to_stop(int number) {
    return number == SIGINT || number == SIGTERM || number == SIGHUP;
  }

 private:
  sigset_t original_mask_{};
  struct sigaction original_child_action_ {};
  UniqueFd fd_;
  std::optional<StopSignals> stop_signals_;
};

}  // namespace reperf
