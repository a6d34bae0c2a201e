#pragma once

#include <optional>
#include <string>

#include "analysis/spans/span_rules.h"

namespace reperf {

/// The rules of `latency`: each thread's `begin` is paired with its next `end`. There is a key for
/// each value of the first one's field, if one is named.
SpanRules latency_rules(const Recording& recording, const std::string& begin,
                        const std::string& end, const std::optional<std::string>& field);

}  // namespace reperf
