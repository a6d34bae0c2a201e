#pragma once

#include <span>
#include <string>
#include <vector>

namespace reperf {

/// A name may stand for several events: one for each kind of core, or for each box of a PMU.
struct EventOfKind {
  /// Empty for an event that has no twins.
  std::string shared_name;
  std::string kind;
};

/// For each event, the position of the first that is the same on any kind. Events that were named
/// twice pair up in order.
std::vector<size_t> first_twins(std::span<const EventOfKind> events);

}  // namespace reperf
