#include "agent/collection/interval_clock.h"

#include <random>

namespace reperf {
namespace {

/// The two clocks are slewed alike, so a smaller difference comes from reading them in turn.
constexpr std::chrono::milliseconds kSmallestClockStep{500};

UtcTime wall_time_at(IntervalClock::Steady::time_point past) {
  const auto ago = IntervalClock::Steady::now() - past;
  return std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now() - ago);
}

}  // namespace

void IntervalClock::restart(Steady::time_point time) {
  since_ = time;
  start_ = wall_time_at(time);
}

void IntervalClock::end(Steady::time_point time, IntervalProfile& interval) {
  using std::chrono::milliseconds;
  std::random_device random;
  interval.id = IntervalId{std::uniform_int_distribution<i64>()(random)};
  interval.start = start_;
  interval.length = std::max(milliseconds(1), std::chrono::floor<milliseconds>(time - since_));
  since_ += interval.length;
  start_ += interval.length;
  if (std::chrono::abs(wall_time_at(since_) - start_) >= kSmallestClockStep) restart(since_);
}

}  // namespace reperf
