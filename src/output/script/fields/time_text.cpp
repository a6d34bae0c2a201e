#include "output/script/fields/time_text.h"

#include "base/local_time.h"
#include "base/strings/formatted.h"

namespace reperf {

void write_seconds_since(TextBuffer& out, Timestamp base, Timestamp time, bool nanoseconds) {
  if (time >= base) return write_seconds(out, time - base, nanoseconds);
  out.right(formatted("-{}", (base - time) / kNanosPerSecond), 5);
  write_fraction(out, base - time, nanoseconds);
  out.put(": ");
}

const ClockReference& wall_clock_of(const Recording& recording) {
  if (recording.features.has(Feature::clock_data)) return recording.features.clock_reference;
  throw Error(formatted("'{}' does not say what time of day its clock stood for", recording.name),
              "Do without the time of day, or record again with -k monotonic.");
}

void TimeOfDayWriter::write(TextBuffer& out, u64 wall_nanos, bool nanoseconds) {
  const u64 second = wall_nanos / kNanosPerSecond;
  if (std::exchange(second_, second) != second)
    text_ = local_time_text(static_cast<std::time_t>(second), "%Y-%m-%d %H:%M:%S");
  out.put(text_);
  write_fraction(out, wall_nanos, nanoseconds);
  out.put(' ');
}

}  // namespace reperf
