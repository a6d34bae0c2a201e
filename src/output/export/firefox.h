#pragma once

#include "analysis/profile/profile.h"
#include "base/strings/text_buffer.h"

namespace reperf {

/// One event's samples in the Gecko format, which the Firefox Profiler reads. The profile was built
/// with times and threads, and has been projected. `unix_nanos` is when the recording was made.
void write_firefox(const Sink& sink, const Profile& profile, EventIndex event,
                   const std::string& title, u64 unix_nanos);

}  // namespace reperf
