#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "analysis/profile/profile.h"
#include "fleet/utc_time.h"

namespace reperf {

/// Random, so that neither a stepped clock nor two hosts of one name make two intervals alike.
enum class IntervalId : i64 {};

/// What `--label` adds to all rows of an agent. Keys are lower-case identifiers, and none is the
/// name of a column.
using UserLabels = std::map<std::string, std::string>;

/// How much one of a VM's counters rose.
struct VmCount {
  std::string vm;
  std::string counter;
  WeightUnit unit = WeightUnit::count;
  u64 value = 0;
};

/// What one host did in one interval. It is all that leaves the machine.
struct IntervalProfile {
  IntervalId id{};
  UtcTime start;
  /// By the monotonic clock.
  std::chrono::milliseconds length{};
  std::string host;
  UserLabels labels;
  u32 cpus = 0;
  /// Has whole chains, projected by name, and may have no stacks. Each of its label keys is named
  /// like one of `kRowLabels`, and only their texts count, which are empty where none applies.
  Profile profile;
  std::vector<VmCount> vm_counts;
};

/// "20261231T091100Z-" and the id in hexadecimal: the same each time that an interval is sent.
std::string interval_name(UtcTime start, IntervalId id);

}  // namespace reperf
