#pragma once

#include "fleet/query/question.h"

namespace reperf {

/// Periods of one length, counted from 1970, as the values of the key `time` are.
struct Periods {
  UtcTime first;
  Millis length{};
  size_t count = 0;

  /// Those that a span touches.
  Periods(UtcSpan span, Millis each);

  [[nodiscard]] UtcTime start(size_t index) const {
    return first + length * static_cast<i64>(index);
  }
  /// The nearest, for a time outside them.
  [[nodiscard]] size_t index_of(UtcTime time) const;
};

/// When each host of an answer was watched, and when it was not.
///
/// Agents write whole intervals, and a selection takes those that begin in it. So less than an
/// interval missing at either end is no gap, and neither is the one that is still being recorded.
struct Coverage {
  struct Host {
    /// Safe to print, and so equal to the text of its label.
    std::string name;
    std::vector<UtcSpan> spans;
    std::vector<UtcSpan> gaps;
    Millis watched{};
  };

  /// What was asked for; where that is open, as far as the data go. After --since alone, it is now.
  UtcSpan range;
  /// The mean length of the intervals.
  Millis interval{};
  /// By name.
  std::vector<Host> hosts;
  /// When no host was watched.
  std::vector<UtcSpan> common_gaps;
  /// Summed over the hosts.
  Millis watched{};

  /// At least one host has a span.
  Coverage(std::vector<HostCoverage> of_hosts, const StoreSelection& selection, UtcTime now);

  /// Of the range, for all hosts together.
  [[nodiscard]] double percent() const;
  /// The periods in which an interval began, or should have.
  [[nodiscard]] Periods periods(Millis length) const;
  /// About an interval. All of an interval's samples have the time of its start, so some shorter
  /// periods would seem empty.
  [[nodiscard]] Millis shortest_period() const { return interval - interval / 10; }
  /// The shortest round length from `shortest_period` on that gives at most that many periods.
  [[nodiscard]] Millis round_period(size_t most) const;
  /// For each host and each of the periods, the percentage of it that was watched.
  [[nodiscard]] std::vector<u8> percent_by_period(const Periods& periods) const;
};

Millis total_length(const std::vector<UtcSpan>& spans);
/// At most 100.
double percent_watched(Millis watched, Millis length, size_t hosts);

inline double seconds_in(Millis length) { return std::chrono::duration<double>(length).count(); }

}  // namespace reperf
