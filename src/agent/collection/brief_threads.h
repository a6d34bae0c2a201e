#pragma once

#include <vector>

#include "analysis/profile/profile.h"
#include "capture/sampling/sampler.h"

namespace reperf {

/// Unless whole CPUs are observed, each thread has a clock of its own, which starts at zero. What a
/// thread does after its last sample is never sampled, and at 19 Hz that may be all it does. The
/// clock's count still has that time, so it is put back as samples in a row of its own.
class BriefThreads {
 public:
  /// `profile` is an outgoing one, with all that was sampled since the last call, in which time
  /// `exits` threads have ended.
  void add_to(Profile& profile, const Sampler& sampler, u64 exits);
  /// After a time that the profiles leave out.
  void skip_to_now(const Sampler& sampler);

 private:
  /// By event, the time that is in profiles or was skipped.
  std::vector<u64> explained_;
};

}  // namespace reperf
