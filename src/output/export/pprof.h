#pragma once

#include "analysis/profile/profile.h"

namespace reperf {

/// Labels by name, as other tools take them.
using NamedLabels = std::vector<std::pair<std::string, std::string>>;

/// A gzipped profile.proto. Each event has two kinds of value: its samples, and their periods.
/// The profile has been projected. `unix_nanos` is when the recording was made. `labels` has those
/// of each label set; without it, they are made from the profile's keys.
///
/// A synthetic frame has the name of its module as its mapping, and no address.
std::string encode_pprof(const Profile& profile, u64 unix_nanos, u64 duration_nanos,
                         std::span<const NamedLabels> labels = {});

}  // namespace reperf
