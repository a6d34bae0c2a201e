#pragma once

#include "fleet/interval_profile.h"

namespace reperf {

/// Dates an agent's intervals. Each starts exactly where the last one ended, unless the wall clock
/// has been stepped.
class IntervalClock {
 public:
  using Steady = std::chrono::steady_clock;

  /// Starts an interval that does not follow on from another.
  void restart(Steady::time_point time);
  /// Gives the present interval its id, start and length, and starts the next.
  void end(Steady::time_point time, IntervalProfile& interval);

 private:
  Steady::time_point since_;
  UtcTime start_;
};

}  // namespace reperf
