#include "cli/commands/fleet/typed_time.h"

#include <cmath>
#include <ctime>
#include <set>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/strings/word_table.h"
#include "cli/syntax/options.h"

namespace reperf {
namespace {

constexpr std::time_t kDaySeconds = 86400;
/// In the year 2255. Later times do not fit in 63 bits of nanoseconds.
constexpr double kLatestTypedSecond = 9e9;

constexpr auto kLengthUnits = word_table<int>("unit of time", {{"s", 1},
                                                               {"sec", 1},
                                                               {"second", 1},
                                                               {"m", 60},
                                                               {"min", 60},
                                                               {"minute", 60},
                                                               {"h", 3600},
                                                               {"hr", 3600},
                                                               {"hour", 3600},
                                                               {"d", 86400},
                                                               {"day", 86400},
                                                               {"w", 604800},
                                                               {"week", 604800}});

Error not_a_time(std::string_view text) {
  return Error(formatted("'{}' is not a time", printable(text)),
               "Write it as 2026-12-31, '2026-12-31 03:00', 2026-12-31T03:00:00Z, 03:00, "
               "yesterday, now, 2h (ago) or @SECONDS.");
}

/// Of the local zone from UTC, in seconds.
std::time_t zone_offset_at(std::time_t time) {
  std::tm parts{};
  ::localtime_r(&time, &parts);
  return parts.tm_gmtoff;
}

/// Reads a date, a time of day and a zone, each if it is there.
class DateReader {
 public:
  DateReader(std::string_view text, std::time_t now)
      : text_(text), lower_(lower_case(text)), rest_(lower_), now_(now) {}

  double seconds() {
    const bool is_yesterday = strip_start(rest_, "yesterday");
    const bool is_relative = is_yesterday || strip_start(rest_, "today") || rest_.find(':') < 3;
    const std::time_t date = is_relative ? 0 : read_date();
    take_run(rest_, " t");
    const bool has_clock = rest_.find(':') < 3;
    const double clock = has_clock ? read_clock() : 0;
    const std::optional<std::time_t> offset = read_zone();
    const std::time_t today = (now_ + offset.value_or(zone_offset_at(now_))) / kDaySeconds;
    const std::time_t shown =
        (is_relative ? (today - (is_yesterday ? 1 : 0)) * kDaySeconds : date) +
        static_cast<std::time_t>(clock);
    return static_cast<double>(offset ? shown - *offset : from_local(shown, has_clock)) +
           (clock - std::floor(clock));
  }

 private:
  int number(size_t least_digits, size_t most_digits) {
    const std::string_view digits = take_run(rest_, "0123456789");
    if (digits.size() < least_digits || digits.size() > most_digits) throw not_a_time(text_);
    return parse_integer<int>(digits).value_or(0);
  }

  int number_after(std::string_view mark, size_t least_digits) {
    if (!strip_start(rest_, mark)) throw not_a_time(text_);
    return number(least_digits, 2);
  }

  [[nodiscard]] Error impossible(std::string_view what) const {
    return Error(formatted("'{}' is impossible: there is no such {}", printable(text_), what));
  }

  std::time_t read_date() {
    std::tm parts{};
    parts.tm_year = number(4, 4) - 1900;
    const int month = parts.tm_mon = number_after("-", 1) - 1;
    parts.tm_mday = number_after("-", 1);
    // This carries what is too large into the next month or year.
    const std::time_t date = ::timegm(&parts);
    if (parts.tm_mon != month) throw impossible("day; the order is YEAR-MONTH-DAY");
    return date;
  }

  double read_clock() {
    const int hour = number(1, 2);
    const int minute = number_after(":", 2);
    double second = rest_.starts_with(':') ? number_after(":", 2) : 0;
    if (strip_start(rest_, ".") || strip_start(rest_, ","))
      second += parse_real(formatted("0.{}", take_run(rest_, "0123456789"))).value_or(0);
    const double clock = hour * 3600 + minute * 60 + second;
    if (minute > 59 || second >= 60 || clock > kDaySeconds) throw impossible("time of day");
    return clock;
  }

  std::optional<std::time_t> read_zone() {
    rest_ = trim(rest_);
    if (rest_.empty()) return std::nullopt;
    if (is_one_of(rest_, "z utc gmt")) return 0;
    const bool is_west = strip_start(rest_, "-");
    if (!is_west && !strip_start(rest_, "+"))
      throw Error(formatted("the end of '{}' is no zone that has one meaning", printable(text_)),
                  "Write the time in 24 hours, and its zone as Z or an offset such as +01:00.");
    const bool is_packed = rest_.size() == 4 && rest_.find(':') == std::string_view::npos;
    const int first = number(1, is_packed ? 4 : 2);
    const int hours = is_packed ? first / 100 : first;
    const int minutes = is_packed ? first % 100 : rest_.empty() ? 0 : number_after(":", 2);
    if (!rest_.empty()) throw not_a_time(text_);
    if (hours > 14 || minutes > 59) throw impossible("zone");
    return (is_west ? -60 : 60) * std::time_t{hours * 60 + minutes};
  }

  /// `shown` is what the local clock shows, counted as if that were UTC.
  [[nodiscard]] std::time_t from_local(std::time_t shown, bool has_clock) const {
    const std::time_t earlier_offset = zone_offset_at(shown - kDaySeconds);
    std::set<std::time_t> times;
    for (const std::time_t offset : {earlier_offset, zone_offset_at(shown + kDaySeconds)}) {
      if (zone_offset_at(shown - offset) == offset) times.insert(shown - offset);
    }
    // A day has a start even if its clocks skip or repeat midnight.
    if (!has_clock) return times.empty() ? shown - earlier_offset : *times.begin();
    if (times.size() == 1) return *times.begin();
    throw Error(formatted("'{}' {} in the local zone, whose clocks change then", printable(text_),
                          times.empty() ? "does not exist" : "occurs twice"),
                "Add its offset, such as +01:00, or give it in UTC with Z.");
  }

  std::string_view text_;
  std::string lower_;
  std::string_view rest_;
  std::time_t now_;
};

double typed_seconds(std::string_view text, double now) {
  const std::string lower = lower_case(text);
  if (lower == "now") return now;
  if (text.starts_with('@')) {
    if (const auto seconds = parse_real(text.substr(1))) return *seconds;
    throw not_a_time(text);
  }
  if (text.find('/') != std::string_view::npos)
    throw Error(formatted("'{}' could have its day or its month first", printable(text)),
                "Write the date as YEAR-MONTH-DAY.");
  if (text.starts_with('-')) text.remove_prefix(1);
  if (text.find_first_of("0123456789") != 0 || text.find_first_of("-:") != std::string_view::npos)
    return DateReader(text, static_cast<std::time_t>(now)).seconds();
  if (parse_real(text))
    throw Error(formatted("'{}' could be a time or a length of time", printable(text)),
                "Add a unit, as in 90m, or write @SECONDS or YEAR-MONTH-DAY.");
  if (lower.ends_with("ago")) text.remove_suffix(3);
  return now - std::chrono::duration<double>(parse_typed_length(text)).count();
}

}  // namespace

std::chrono::milliseconds parse_typed_length(std::string_view text) {
  double seconds = 0;
  std::string_view rest = trim(text);
  do {
    const std::optional<double> count = parse_real(take_run(rest, "0123456789."));
    rest = trim(rest);
    const std::string_view typed_unit = rest.substr(0, rest.find_first_of("0123456789 "));
    std::string name = lower_case(typed_unit);
    if (name.size() > 2 && name.ends_with('s')) name.pop_back();
    const std::optional<int> unit = kLengthUnits.find(name);
    // To many, M is a month.
    if (!count || !unit || typed_unit == "M")
      throw Error(formatted("'{}' is not a length of time", printable(trim(text))),
                  "Write numbers with s, m, h, d or w, as in 90m or 1h30m.");
    seconds += *count * *unit;
    rest = trim(rest.substr(typed_unit.size()));
  } while (!rest.empty());
  if (seconds > kLatestTypedSecond)
    throw Error(formatted("'{}' is longer than any store", printable(trim(text))));
  return std::chrono::milliseconds(std::llround(1000 * seconds));
}

std::chrono::milliseconds parse_typed_interval(std::string_view text) {
  if (text.find_first_of("smhdw") == std::string_view::npos) return parse_interval(text);
  return parse_interval(
      formatted("{}", std::chrono::duration<double>(parse_typed_length(text)).count()));
}

UtcTime parse_typed_time(std::string_view text, UtcTime now) {
  text = trim(text);
  const double seconds =
      typed_seconds(text, std::chrono::duration<double>(now.time_since_epoch()).count());
  if (seconds >= 0 && seconds <= kLatestTypedSecond)
    return UtcTime(std::chrono::milliseconds(std::llround(1000 * seconds)));
  throw Error(formatted("'{}' is not between the years 1970 and 2255", printable(text)),
              text.starts_with('@') ? "After @, give seconds, and not milliseconds." : "");
}

}  // namespace reperf
