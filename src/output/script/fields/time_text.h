#pragma once

#include "base/strings/text_buffer.h"
#include "format/files/recording.h"

namespace reperf {

/// What a line's time is counted from.
enum class TimeBase : u8 { clock, first_line, previous_line };

/// The dot and the digits after it.
inline void write_fraction(TextBuffer& out, u64 nanos, bool nanoseconds) {
  out.put('.');
  nanoseconds ? out.decimal(nanos % kNanosPerSecond, 9, '0')
              : out.decimal(nanos % kNanosPerSecond / 1000, 6, '0');
}

/// As "   12.345678: ".
inline void write_seconds(TextBuffer& out, u64 nanos, bool nanoseconds) {
  out.decimal(nanos / kNanosPerSecond, 5);
  write_fraction(out, nanos, nanoseconds);
  out.put(": ");
}

/// The same for the time from `base`, which is negative where lines are not in time order.
void write_seconds_since(TextBuffer& out, Timestamp base, Timestamp time, bool nanoseconds);

/// Throws if the recording does not tie its clock to the time of day.
const ClockReference& wall_clock_of(const Recording& recording);

/// In nanoseconds since 1970.
inline u64 wall_time(const ClockReference& reference, Timestamp time) {
  return reference.wall_nanos + (time - reference.time);
}

/// Writes local times, as "2026-01-31 12:00:00.000123 ". The calendar is asked once a second.
class TimeOfDayWriter {
 public:
  void write(TextBuffer& out, u64 wall_nanos, bool nanoseconds);

 private:
  std::optional<u64> second_;
  std::string text_;
};

}  // namespace reperf
