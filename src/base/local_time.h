#pragma once

#include <ctime>
#include <string>

#include "base/types.h"

namespace reperf {

/// A local time in the form of ctime(3), or another strftime form, whatever the locale.
std::string local_time_text(std::time_t time, const char* pattern = "%a %b %e %H:%M:%S %Y");

/// The local time of day, as in "14:03:59.250".
std::string time_of_day_text(u64 unix_millis);

}  // namespace reperf
