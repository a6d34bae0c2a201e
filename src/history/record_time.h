#pragma once

#include <algorithm>
#include <compare>
#include <span>
#include <vector>

#include "format/files/sources/record_source.h"

namespace reperf {

/// A record's place in history: its time, and among equal times its place in the file.
struct RecordTime {
  Timestamp time{};
  Position position{};

  bool operator==(const RecordTime&) const = default;
  [[gnu::always_inline]] constexpr std::strong_ordering operator<=>(const RecordTime& other) const {
    return time != other.time ? time <=> other.time : position <=> other.position;
  }
};

constexpr RecordTime kEndOfTime{Timestamp{~u64{0}}, Position{~u64{0}}};

/// The moments from `from` up to but not including `until`.
struct Interval {
  RecordTime from;
  RecordTime until = kEndOfTime;

  [[nodiscard, gnu::always_inline]] bool contains(RecordTime moment) const {
    return from <= moment && moment < until;
  }
};

/// The values that something had over time, for lookup by RecordTime.
template <class T>
class History {
 public:
  struct Entry {
    RecordTime since;
    T value;
  };

  /// A change that arrives late takes effect with the latest one.
  void set(RecordTime moment, T value) {
    entries_.push_back(
        {entries_.empty() ? moment : std::max(moment, entries_.back().since), value});
  }

  /// The value now; null if there never was one.
  T* latest() { return entries_.empty() ? nullptr : &entries_.back().value; }
  [[nodiscard]] const T* latest() const {
    return entries_.empty() ? nullptr : &entries_.back().value;
  }

  /// The value at a moment, or null. Narrows `valid` to the time in which that answer holds.
  const T* at(RecordTime moment, Interval& valid) const {
    const auto next = first_after(moment);
    if (next != entries_.end()) valid.until = std::min(valid.until, next->since);
    if (next == entries_.begin()) return nullptr;
    valid.from = std::max(valid.from, (next - 1)->since);
    return &(next - 1)->value;
  }

  /// Drops the values that had been replaced by `moment`.
  void forget_before(RecordTime moment) {
    const auto next = first_after(moment);
    if (next - entries_.cbegin() > 1) entries_ = {next - 1, entries_.cend()};
  }

  /// Oldest first.
  std::span<Entry> entries() { return entries_; }
  [[nodiscard]] std::span<const Entry> entries() const { return entries_; }

 private:
  [[nodiscard]] auto first_after(RecordTime moment) const {
    return std::upper_bound(
        entries_.begin(), entries_.end(), moment,
        [](RecordTime wanted, const Entry& entry) { return wanted < entry.since; });
  }

  std::vector<Entry> entries_;
};

}  // namespace reperf
