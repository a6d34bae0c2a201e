#pragma once

#include <algorithm>
#include <compare>
#include <vector>

#include "format/files/record_source.h"

namespace reperf {

/// A record's place in history: its time, and among equal times its place in the file.
struct RecordTime {
  Timestamp time{};
  Position position{};

  auto operator<=>(const RecordTime&) const = default;
};

constexpr RecordTime kEndOfTime{Timestamp{~u64{0}}, Position{~u64{0}}};

/// The moments from `from` up to but not including `until`.
struct Interval {
  RecordTime from;
  RecordTime until = kEndOfTime;

  [[nodiscard]] bool contains(RecordTime moment) const { return from <= moment && moment < until; }
};

/// The values that something had over time.
template <class T>
class History {
 public:
  /// A change that arrives late takes effect with the latest one.
  void set(RecordTime moment, T value) {
    entries_.push_back(
        {entries_.empty() ? moment : std::max(moment, entries_.back().since), value});
  }

  /// The value now; null if there never was one.
  T* latest() { return entries_.empty() ? nullptr : &entries_.back().value; }

  /// The value at a moment, or null. Narrows `valid` to the time in which that answer holds.
  const T* at(RecordTime moment, Interval& valid) const {
    const auto next = std::upper_bound(
        entries_.begin(), entries_.end(), moment,
        [](RecordTime wanted, const Entry& entry) { return wanted < entry.since; });
    if (next != entries_.end()) valid.until = std::min(valid.until, next->since);
    if (next == entries_.begin()) return nullptr;
    valid.from = std::max(valid.from, (next - 1)->since);
    return &(next - 1)->value;
  }

 private:
  struct Entry {
    RecordTime since;
    T value;
  };

  std::vector<Entry> entries_;
};

}  // namespace reperf
