#pragma once

#include <array>
#include <csignal>
#include <optional>

#include "base/types.h"

namespace reperf {

struct CaughtSignal {
  int number;
  /// The terminal sent it, so the whole foreground group has it.
  bool from_terminal;
};

/// Catches SIGINT, SIGTERM and SIGHUP while it lives. There is one at a time.
///
/// A run should end in good order, so the handler only notes the signal, and wakes the loop with a
/// SIGCHLD. But no thread gets back to the loop from a write that nobody reads. So the handler also
/// starts a clock: once a write has then stood still for three seconds, the signal takes its usual
/// course. A slow reader, a slow disk and other work get all the time that they need.
class StopSignals {
 public:
  static constexpr std::array kNumbers{SIGINT, SIGTERM, SIGHUP};

  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals() { restore(); }

  /// The signal that has come since the last call.
  static std::optional<CaughtSignal> take();

  /// Names the process that gets SIGTERM from `abandon_run`; `Pid::none` for none.
  static void set_command(Pid command);

  /// For a process that ends without unwinding: ends the command, and removes temporary names.
  static void abandon_run();

  /// Puts back the earlier actions. A forked child may call it.
  void restore() const;

 private:
  std::array<struct sigaction, kNumbers.size()> original_actions_{};
  struct sigaction original_alarm_action_ {};
};

}  // namespace reperf
