#pragma once

// The values of the keys `unit`, `container` and `pod`, which a cgroup's path gives away.

#include <string>
#include <string_view>

namespace reperf {

struct Key;

/// Each is empty if it does not apply.
struct CgroupOwners {
  /// As systemctl names it. Below a user's manager, the user's own unit.
  std::string unit;
  /// The innermost one: its name if the path has that, and else the usual 12 digits of its id.
  std::string container;
  /// All 64 digits.
  std::string container_id;
  /// Its UID.
  std::string pod;
};

CgroupOwners owners_of_cgroup(std::string_view path);

extern const Key& kUnitKey;
extern const Key& kContainerKey;
extern const Key& kPodKey;

}  // namespace reperf
