#pragma once

#include "analysis/profile/profile.h"
#include "base/strings/text_buffer.h"

namespace reperf {

/// A line "OUTERMOST;...;INNERMOST COUNT" for each stack of an event, in order. A semicolon in a
/// name becomes a colon. The profile has been projected.
void write_folded(const Sink& sink, const Profile& profile, EventIndex event, bool counts_periods);

}  // namespace reperf
