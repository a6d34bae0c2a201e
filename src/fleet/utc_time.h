#pragma once

#include <chrono>
#include <string>

#include "base/types.h"

namespace reperf {

using Millis = std::chrono::milliseconds;
using UtcTime = std::chrono::sys_time<Millis>;

inline UtcTime utc_now() { return std::chrono::floor<Millis>(std::chrono::system_clock::now()); }

inline u64 nanos_in(Millis length) { return static_cast<u64>(length.count()) * kNanosPerMilli; }
inline u64 unix_nanos_of(UtcTime time) { return nanos_in(time.time_since_epoch()); }

/// `pattern` is that of strftime.
std::string utc_text(UtcTime time, const char* pattern);
/// "2026-01-31T03:00:00Z", which --since takes again.
inline std::string iso_time_text(UtcTime time) { return utc_text(time, "%Y-%m-%dT%H:%M:%SZ"); }
/// "2026-01-31", as in a store's folders.
inline std::string day_text(UtcTime time) { return utc_text(time, "%Y-%m-%d"); }

}  // namespace reperf
