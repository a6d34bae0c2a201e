#pragma once

#include "analysis/profile/profile_builder.h"
#include "analysis/timeline/timeline.h"

namespace reperf {

/// Adds a session's samples with their stacks, as they are read. A wait is a slice, and the hit of
/// a tracepoint without a call chain an instant, unless it is among `paired`, by event index.
/// Returns how many sums of waits were left out, since they have no time.
u64 add_samples(Timeline& timeline, Session& session, const SampleFilter& filter,
                const ChainOptions& chains, const std::vector<bool>& paired);

/// Adds the timed samples of a profile of spans or of a wall clock as slices. Those of a wall clock
/// are named by their state, and others by their event. The profile tells threads apart.
void add_lasting_samples(Timeline& timeline, const Session& session, const Profile& profile);

}  // namespace reperf
