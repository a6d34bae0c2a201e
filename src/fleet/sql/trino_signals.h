#pragma once

#include <csignal>
#include <thread>

namespace reperf {

/// Holds back SIGINT, SIGTERM and SIGHUP, so that a statement can be cancelled before the process
/// ends. One that has come takes its course when this is destroyed, or after three seconds.
class HeldSignals {
 public:
  HeldSignals();
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals();

  static void throw_if_pending();

 private:
  sigset_t earlier_mask_{};
  std::jthread watcher_;
};

}  // namespace reperf
