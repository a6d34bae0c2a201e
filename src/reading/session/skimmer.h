#pragma once

#include <array>
#include <vector>

#include "format/records/id_index.h"
#include "history/binary_catalog.h"
#include "history/task_history.h"
#include "reading/session/call_stitcher.h"
#include "reading/session/corruption_log.h"
#include "reading/session/deferred_chains.h"
#include "reading/session/preloader.h"
#include "reading/session/s390_translator.h"
#include "reading/session/sample_switch.h"
#include "reading/session/segment.h"

namespace reperf {

/// A kernel record's time for the purpose of ordering.
inline Timestamp ordering_time(const EventList& events, Timestamp stamped) {
  return events.timed() && stamped != kEndOfTime.time ? stamped : Timestamp{};
}

/// The tables that the skim fills in, and in which workers look things up.
struct RecordingIndex {
  RecordingIndex(const Recording& recording, SymbolOptions options)
      : history(recording, std::move(options)) {}

  TaskHistory history;
  DeferredChains deferred_chains;
  GuestOrigins guest_origins;
  /// These two are there only on request, since they must hear of every sample.
  std::optional<SampleSwitch> sample_switch;
  std::optional<CallStitcher> stitcher;
  RecordCounts counts;
  mutable CorruptionLog corruption;
};

/// The one serial pass over a recording. It looks at little but headers and times, cuts the
/// records into segments, and adds the few that change state to the history.
class Skimmer {
 public:
  Skimmer(Recording& recording, RecordingIndex& index, Preloader& preloader, unsigned jobs,
          S390GuestRule s390_guest_rule);

  /// Skims the next window, in segments of about `segment_size` bytes. False at the end, or if the
  /// source has paused.
  bool step(size_t segment_size) { return step(segment_size, true); }
  /// The same, but it returns false before any record that needs more of the source than its
  /// window.
  bool step_in_window(size_t segment_size) { return step(segment_size, false); }
  [[nodiscard]] bool ended() const { return ended_; }

  /// The moment before which no further record can come.
  [[nodiscard]] RecordTime complete_until() const;
  /// The same, or that of an earlier sample which still waits for its deferred chain.
  [[nodiscard]] RecordTime horizon() const;

  /// The segments found so far. The caller removes those that it is done with.
  std::vector<Segment>& segments() { return segments_; }

  /// The bytes that were skimmed and cannot be read again, which segments therefore hold.
  [[nodiscard]] u64 bytes_held() const { return bytes_held_; }

 private:
  bool step(size_t segment_size, bool may_use_source);
  /// Returns the bytes of the window that it dealt with.
  size_t skim_window(const Window& window, size_t segment_size);
  /// Takes samples that need only counting, while time runs forward and the segment has room.
  /// Returns their bytes.
  size_t skim_plain_samples(Bytes bytes, size_t room, Timestamp& previous);
  static bool needs_source(const Record& record);
  void skim_with_source(const Record& record, Position position);
  /// Returns the bytes of the payload that were there.
  u64 translate_s390(const Record& record, u64 size);
  bool end_part(const Window& window);

  /// These return the record's time, if it has one.
  std::optional<Timestamp> note_sample(const Record& record, Position position);
  std::optional<Timestamp> note_other(const Record& record, Position position);

  /// For a sample that only a vCPU can have caused.
  void note_vcpu(const RecordedEvent& event, const Record& record);
  void find_vcpu_events();
  void note_sample_tail(const RecordedEvent& event, const Record& record);
  void note_tool_record(const Record& record, Position position, Bytes payload);
  void note_state(const Record& record, const Stamp& stamp, RecordTime moment);
  void note_lost_samples(const Record& record, const Stamp& stamp);
  void preload(const Binary* binary);
  void close_segment(const Window& window, Position end);

  Recording& recording_;
  RecordingIndex& index_;
  Preloader& preloader_;

  unsigned jobs_;
  S390GuestRule s390_guest_rule_;
  std::optional<S390Translator> s390_;
  bool ended_ = false;
  u64 corrupt_records_ = 0;
  bool decompressing_ = false;
  /// So samples are handed out before the end is known.
  bool reads_once_ = false;
  Segment segment_;
  std::vector<Segment> segments_;

  /// By event: 1 if `is_vcpu_tracepoint`.
  std::vector<u8> of_vcpus_;
  /// The threads that the guest table was last told of, by their ids' low bits.
  std::array<Tid, 256> noted_vcpus_{};
  CounterReadings counters_;
  size_t binaries_offered_ = 0;
  u64 bytes_held_ = 0;

  /// The latest time so far, at the last round marker, and at the one before that.
  Timestamp latest_{};
  Timestamp latest_at_marker_{};
  RecordTime complete_until_;
};

}  // namespace reperf
