#pragma once

#include "analysis/profile/profile.h"
#include "base/strings/pattern.h"

namespace reperf {

// Changes to the call chains of a finished profile. Totals stay as they are.

/// Gives each sample to the outermost function in its chain that fits, and drops what that one
/// called (perf's --ignore-callees).
void drop_callees(Profile& profile, const Pattern& functions);

/// Gives each sample of an event without chains the chain of its thread's sample before
/// (perf's --show-ref-call-graph). The profile must have the samples' times, and their threads as
/// labels.
void borrow_chains(Profile& profile, const EventList& events);

}  // namespace reperf
