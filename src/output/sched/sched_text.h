#pragma once

#include <cstring>
#include "analysis/sched/schedule.h"
#include "analysis/spans/sinks/durations.h"
#include "base/strings/text_buffer.h"
#include "output/text/json.h"

namespace reperf {

// What the views of `sched` share. Like perf, they cut times off at the microsecond.

/// Writes `kDigits` digits after the point, right-aligned in `width`, which is at most 32.
template <int kDigits>
void put_fixed_point(TextBuffer& out, u64 value, size_t width) {
  std::array<char, 32> text{};
  text.fill(' ');
  char* const end = text.data() + text.size();
  char* at = end;
  for (int digit = 0; digit < kDigits; ++digit, value /= 10)
    *--at = static_cast<char>('0' + value % 10);
  *--at = '.';
  do {
    *--at = static_cast<char>('0' + value % 10);
  } while ((value /= 10) != 0);
  out.put({std::min(at, end - width), end});
}

inline void put_seconds(TextBuffer& out, Timestamp time, size_t width) {
  put_fixed_point<6>(out, raw(time) / 1000, width);
}

/// A dash stands for a time that is unknown.
inline void put_millis(TextBuffer& out, Measured time, size_t width) {
  time.has_text() ? put_fixed_point<3>(out, time.nanos() / 1000, width) : out.right("-", width);
}

constexpr std::array<std::pair<std::string_view, double>, 4> kSchedPercentiles{
    {{"p50", 50}, {"p90", 90}, {"p99", 99}, {"p99.9", 99.9}}};

/// What stands for a figure of no durations at all: perf's 0 if they only began too early.
Measured missing_figure(const ScheduleQuality& quality);

/// What the user should know about the results, each with its remedy.
std::vector<std::string> schedule_notes(const ScheduleQuality& quality);

/// These write members of the open object.
void write_thread_json(JsonWriter& json, const ThreadName& name);
void write_quality_json(JsonWriter& json, const ScheduleQuality& quality);

/// An object with the count, the total, the extremes, the mean and the percentiles.
void write_durations_json(JsonWriter& json, const Durations& durations);

}  // namespace reperf
