#pragma once

#include <map>

#include "capture/sampling/sampler.h"

namespace reperf {

/// Knows which processes a capture observes, now that its events have been inherited.
class ObservedProcesses {
 public:
  /// The options must outlive it.
  ObservedProcesses(const CaptureOptions& capture, Pid command);

  /// Takes in the existing tasks, and then each round.
  void observe(Bytes records);
  void forget_ended();

  [[nodiscard]] bool contains(Pid pid) const;
  /// The target for events that are to observe the same from now on.
  [[nodiscard]] Target present_target();

 private:
  void add(Pid pid);

  const CaptureOptions& capture_;
  /// With the times of their starts, which tell them from later ones of the same id. Empty if whole
  /// CPUs are observed.
  std::map<Pid, u64> living_;
};

}  // namespace reperf
