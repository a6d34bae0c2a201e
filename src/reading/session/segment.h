#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "history/record_time.h"
#include "reading/session/repairs/counter_deltas.h"

namespace reperf {

/// A run of whole records: the unit of work.
struct Segment {
  Position position{};
  u32 size = 0;
  /// No kernel record has an earlier time than the one before it.
  bool is_in_order = true;
  /// The times of its kernel records.
  Timestamp earliest{~u64{0}};
  Timestamp latest{0};
  /// Records before this moment were delivered with an earlier batch.
  RecordTime delivered;
  /// The totals before its start of the counters that its samples carry; null if they carry none.
  std::unique_ptr<CounterReadings> counters;
  /// The bytes, if the source cannot read them again.
  std::shared_ptr<const char> data;
  /// Where they are in the session's spool instead, if they have waited too long for their turn.
  std::optional<FileOffset> spilled;

  [[nodiscard]] bool is_in_file() const { return !data && !spilled; }
  /// Bounds on the moments of its records.
  [[nodiscard]] RecordTime first() const {
    return std::max(delivered, RecordTime{earliest, position});
  }
  [[nodiscard]] RecordTime last() const { return {latest, position + size}; }
};

/// The records of some segments that fall before a moment and in no earlier slice.
struct Slice {
  struct Part {
    const Segment* segment;
    RecordTime from;
  };
  /// In the file's order.
  std::vector<Part> parts;
  RecordTime until;
};

/// Cuts the history up to `horizon` into consecutive slices that can each be put in order on its
/// own.
std::vector<Slice> cut_into_slices(std::span<const Segment> segments, RecordTime horizon,
                                   unsigned jobs = 1);

/// Reorders them so that the first few are from all over the recording.
void spread_over_recording(std::span<Segment> segments);

/// Once those slices have been delivered, leaves only what the next batch must deliver.
void drop_delivered(std::vector<Segment>& segments, RecordTime horizon);

}  // namespace reperf
