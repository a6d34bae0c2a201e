#pragma once

#include "analysis/profile/named_profile.h"
#include "base/text_buffer.h"

namespace reperf {

/// A line "THREAD;OUTERMOST;...;INNERMOST COUNT" for each stack of an event, in order. A semicolon
/// in a name becomes a colon.
void write_folded(const Sink& sink, const NamedProfile& profile, u32 event, bool counts_periods);

}  // namespace reperf
