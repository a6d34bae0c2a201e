#pragma once

#include "analysis/profile/named_profile.h"

namespace reperf {

/// A gzipped profile.proto. Each event has two kinds of value: its samples, and their periods.
/// `unix_nanos` is when the recording was made.
std::string encode_pprof(const NamedProfile& profile, u64 unix_nanos, u64 duration_nanos);

}  // namespace reperf
