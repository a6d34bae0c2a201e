#pragma once

#include <chrono>
#include <optional>

#include "capture/names/mapped_file.h"
#include "format/records/events/event_attr.h"

namespace reperf {

/// Turns the times in records into wall-clock time, which files' times are in.
///
/// The kernel's default clock for records cannot be read by a program. But no record is seen before
/// it is written, so the least delay so far is the best guess at the distance between the clocks.
class RecordClock {
 public:
  using Steady = std::chrono::steady_clock;

  explicit RecordClock(const EventAttr& attr) {
    if (attr.has(AttrFlag::use_clockid)) clock_ = attr.clockid;
  }

  /// Notes that a record of that time had been written by `seen`.
  void observe(Timestamp time, Steady::time_point seen);
  /// For a time no later than one that was observed.
  [[nodiscard]] WallTime to_wall(Timestamp time) const;

 private:
  std::optional<i32> clock_;
  std::optional<std::chrono::nanoseconds> distance_;
  Steady::time_point measured_;
};

}  // namespace reperf
