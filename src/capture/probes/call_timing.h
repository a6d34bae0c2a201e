#pragma once

#include <memory>
#include <span>
#include "format/call_probes.h"
#include "kernel/events/tracefs.h"

namespace reperf {

class RunProbes;

/// The probes that time calls of functions, for as long as this object lasts.
///
/// A return probe can kill its target, so these are plain probes on the entry and on every return
/// instruction that can end a call. A tail call is followed into the function that it jumps to. If
/// that is not known, the probes go where the binary's own direct calls return to; and for other
/// callers on the jump itself, whose calls are then shown apart.
class CallTiming {
 public:
  /// Each name is BINARY:FUNCTION.
  CallTiming(std::span<const std::string> names, const Tracefs& tracefs);
  ~CallTiming();

  [[nodiscard]] const CallProbes& probes() const { return probes_; }

 private:
  CallProbes probes_;
  std::unique_ptr<RunProbes> run_;
};

}  // namespace reperf
