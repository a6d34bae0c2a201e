#pragma once

#include <string_view>

#include "fleet/utc_time.h"

namespace reperf {

/// A time as people type it: a date, a time of day or both, with a zone or else in the local one;
/// now, today or yesterday; a length of time ago; or @SECONDS since 1970. Throws Error for one that
/// is impossible, or could mean two things.
UtcTime parse_typed_time(std::string_view text, UtcTime now);

/// "90m", "1h30m" or "2 days". Throws Error for anything else.
std::chrono::milliseconds parse_typed_length(std::string_view text);
/// As `parse_interval`, but it also takes such a length.
std::chrono::milliseconds parse_typed_interval(std::string_view text);

}  // namespace reperf
