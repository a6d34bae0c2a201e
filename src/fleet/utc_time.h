#pragma once

#include <chrono>
#include <string>

namespace reperf {

using UtcTime = std::chrono::sys_time<std::chrono::milliseconds>;

/// `pattern` is that of strftime.
std::string utc_text(UtcTime time, const char* pattern);

}  // namespace reperf
