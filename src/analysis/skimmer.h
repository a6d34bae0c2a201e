#pragma once

#include <vector>

#include "analysis/binary_catalog.h"
#include "analysis/preloader.h"
#include "analysis/record_counts.h"
#include "analysis/segment.h"

namespace reperf {

/// A kernel record's time for the purpose of ordering.
inline Timestamp ordering_time(const EventList& events, Timestamp stamped) {
  return events.timed() && stamped != kEndOfTime.time ? stamped : Timestamp{};
}

/// The one serial pass over a recording. It looks at little but headers and times, cuts the
/// records into segments, and feeds the few that change state to the timeline in order.
class Skimmer {
 public:
  Skimmer(Recording& recording, BinaryCatalog& binaries, Timeline& timeline, Preloader& preloader)
      : recording_(recording), binaries_(binaries), timeline_(timeline), preloader_(preloader) {}

  /// Skims the next window, in segments of about `segment_size` bytes. False at the end.
  bool step(size_t segment_size);

  /// Brings the timeline up to the moment before which no further record can come, and returns it.
  Moment settle();

  /// The segments found so far. The caller removes those that it is done with.
  std::vector<Segment>& segments() { return segments_; }
  [[nodiscard]] const RecordCounts& counts() const { return counts_; }
  [[nodiscard]] u64 bytes_skimmed() const { return bytes_skimmed_; }

 private:
  /// These return the record's time, or nothing if workers need not see it.
  std::optional<Timestamp> note_sample(const Record& record);
  std::optional<Timestamp> note_other(const Record& record, Position position);

  void note_state(const Record& record, const Stamp& stamp, Moment moment);
  void note_mapping(const MapChange& change);
  void keep(const Segment& segment, const Window& window);

  Recording& recording_;
  BinaryCatalog& binaries_;
  Timeline& timeline_;
  Preloader& preloader_;

  std::vector<Segment> segments_;
  std::vector<StateChange> changes_;
  RecordCounts counts_;
  size_t binaries_offered_ = 0;
  u64 bytes_skimmed_ = 0;
};

/// The error for a record that cannot be decoded.
Error corruption_error(const Recording& recording, Position position, std::string_view cause);

}  // namespace reperf
