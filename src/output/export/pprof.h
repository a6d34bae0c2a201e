#pragma once

#include "analysis/profile/profile.h"

namespace reperf {

/// A gzipped profile.proto. Each event has two kinds of value: its samples, and their periods.
/// The profile has threads, and has been projected. `unix_nanos` is when the recording was made.
std::string encode_pprof(const Profile& profile, u64 unix_nanos, u64 duration_nanos);

}  // namespace reperf
