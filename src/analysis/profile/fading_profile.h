#pragma once

#include <array>

#include "analysis/profile/profile.h"

namespace reperf {

/// The profile of a live view, in which older samples count for less and less.
class FadingProfile {
 public:
  /// Takes an eighth off all weights. A stack cannot lose part of a sample, so what it owes is
  /// passed on to the next: many light stacks then fade just as fast as one heavy one.
  void fade();
  void clear();
  /// All that are added must come from one profiler.
  void add(Profile recent);

  [[nodiscard]] const Profile& profile() const { return profile_; }

 private:
  Profile profile_;
  /// In eighths of a sample, by event: what stacks, hits and filtered samples still owe.
  std::vector<std::array<u64, 3>> debts_;
};

}  // namespace reperf
