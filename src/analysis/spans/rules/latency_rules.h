#pragma once

#include <optional>
#include <string>

#include <vector>
#include "analysis/spans/span_rules.h"

namespace reperf {

/// What `latency` pairs. Events are named as SYSTEM:NAME, or as the recording names them.
struct LatencyPairs {
  std::string begin;
  std::string end;
  /// There is a row for each value of this field of the beginning.
  std::optional<std::string> field;
  /// Fields whose values pair the events, on whatever threads they are. Each is FIELD, or
  /// BEGIN_FIELD=END_FIELD. Without any, a thread's beginning is paired with its next end.
  std::vector<std::string> keys;
};

/// What the event for a function's return is called, if `entry` is the probe at its start.
std::string return_probe_of(std::string_view entry);

SpanRules latency_rules(const Recording& recording, const LatencyPairs& pairs);

}  // namespace reperf
