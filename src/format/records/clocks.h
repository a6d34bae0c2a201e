#pragma once

#include <string_view>

#include "base/types.h"

namespace reperf {

/// perf's name for a clock id.
std::string_view clock_name(i32 clock);

/// Accepts a number, or a name such as "mono" or "CLOCK_MONOTONIC_RAW".
i32 parse_clock(std::string_view text);

}  // namespace reperf
