#include "capture/names/record_clock.h"

#include <algorithm>
#include <ctime>

namespace reperf {

void RecordClock::observe(Timestamp time, Steady::time_point seen) {
  // NTP slews the steady clock by up to 500 parts in a million, and the kernel's not at all.
  constexpr int kDriftDivisor = 2000;
  const std::chrono::nanoseconds delay =
      seen.time_since_epoch() - std::chrono::nanoseconds(raw(time));
  distance_ = distance_
                  ? std::min(delay, *distance_ + std::chrono::abs(seen - measured_) / kDriftDivisor)
                  : delay;
  measured_ = seen;
}

WallTime RecordClock::to_wall(Timestamp time) const {
  using std::chrono::nanoseconds;
  timespec own{};
  const nanoseconds now =
      clock_ && ::clock_gettime(*clock_, &own) == 0
          ? std::chrono::seconds(own.tv_sec) + nanoseconds(own.tv_nsec)
          : Steady::now().time_since_epoch() - distance_.value_or(nanoseconds(0));
  return std::chrono::system_clock::now() - (now - nanoseconds(raw(time)));
}

}  // namespace reperf
