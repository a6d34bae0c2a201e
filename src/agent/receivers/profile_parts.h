#pragma once

#include <functional>

#include "agent/server_names.h"

namespace reperf {

/// Some stacks of one of an interval's events: as many as a server takes in one request.
struct ProfilePart {
  /// Its event is named as by `events_for_servers`. It has only its own places, and no label sets.
  Profile profile;
  /// For each label set of the interval.
  std::span<const NamedLabels> labels;
  /// A UUID's 16 bytes.
  std::string id;
  u64 unix_nanos = 0;
  u64 duration_nanos = 0;
};

/// Visits each part in turn. `labels` has those of each label set.
void cut_into_parts(const IntervalProfile& interval, std::span<const NamedLabels> labels,
                    const std::function<void(const ProfilePart&)>& visit);

}  // namespace reperf
