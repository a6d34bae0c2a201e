#pragma once

#include <array>
#include <vector>

#include "reading/session/record_access.h"
#include "reading/session/repairs/s390_translator.h"
#include "reading/session/segment.h"
#include "reading/session/skim/recording_index.h"
#include "reading/session/skim/sample_runs.h"

namespace reperf {

/// The first pass over a recording. It looks at little but headers and times, cuts the records into
/// segments, and adds the few that change state to the history.
///
/// It takes the records in order, but most of them in runs, which `SampleRuns` has summed up. In a
/// file, workers do that for many pieces at once, and take turns for the rest.
class Skimmer {
 public:
  struct Options {
    unsigned jobs;
    size_t piece_size;
    S390GuestRule s390_guest_rule;
  };

  Skimmer(Recording& recording, RecordingIndex& index, const RecordAccess& access, Options options);

  /// Skims some more, in segments of about `segment_size` bytes. False at the end, or if the source
  /// has paused. A long step calls `on_progress` now and then.
  bool step(size_t segment_size, const std::function<void()>& on_progress);
  [[nodiscard]] bool ended() const { return ended_; }

  /// The moment before which no further record can come.
  [[nodiscard]] RecordTime complete_until() const;
  /// The same, or that of an earlier sample which still waits for its deferred chain.
  [[nodiscard]] RecordTime horizon() const;

  /// The segments found so far. The caller removes those that it is done with.
  std::vector<Segment>& segments() { return segments_; }
  [[nodiscard]] const std::vector<Segment>& segments() const { return segments_; }

  /// The bytes that were skimmed and cannot be read again, which segments therefore hold.
  [[nodiscard]] u64 bytes_held() const { return bytes_held_; }

 private:
  /// What a worker has prepared of a window.
  struct Piece {
    const SampleRuns& runs;
    /// The records that start beyond this many bytes are another piece's.
    size_t size;
  };

  void skim_next_window();
  /// Goes on for many pieces, unless a record needs all workers to stop. Returns the bytes skimmed.
  u64 skim_in_pieces(const std::function<void()>& on_progress);
  /// Returns the bytes of the window that it dealt with. `piece` may be null.
  size_t skim_window(const Window& window, const Piece* piece);
  /// The run at the start of `bytes` and its list, if there is one. `prepared` is left with those
  /// of the piece's runs that lie further on.
  std::pair<const SampleRun*, const SampleRuns*> run_at(Bytes bytes, const Piece* piece,
                                                        std::span<const SampleRun>& prepared);
  void note_run(const SampleRun& run, const SampleRuns& list);
  /// Returns the record's time, if it has one.
  std::optional<Timestamp> note_record(const Record& record, const Window& window,
                                       Position position);
  /// Whether records of this size and first time should start another segment.
  [[nodiscard]] bool is_time_to_cut(Position position, size_t size,
                                    std::optional<Timestamp> time) const;
  void note_times(Timestamp first, Timestamp last);
  [[nodiscard]] bool hears_every_sample() const { return index_.sample_switch || index_.stitcher; }
  static bool needs_source(const Record& record);
  void skim_with_source(const Record& record, Position position);
  /// Returns the bytes of the payload that were there.
  u64 translate_s390(const Record& record, u64 size);
  bool end_part(const Window& window);

  /// These return the record's time, if it has one.
  std::optional<Timestamp> note_sample(const Record& record, Position position);
  std::optional<Timestamp> note_other(const Record& record, Position position);

  /// For a sample that only a vCPU can have caused.
  void note_vcpu(Task vcpu);
  void find_vcpu_events();
  void note_sample_tail(const RecordedEvent& event, const Record& record);
  void note_tool_record(const Record& record, Position position, Bytes payload);
  void note_state(const Record& record, const Stamp& stamp, RecordTime moment);
  void note_lost_samples(const Record& record, const Stamp& stamp);
  void close_segment(const Window& window, Position end);

  Recording& recording_;
  RecordingIndex& index_;
  const RecordAccess& access_;
  Options options_;

  size_t segment_size_ = 0;
  SampleRuns own_runs_;
  /// Windows that are still to be skimmed by one thread, and how many after the next vain attempt.
  u64 windows_before_pieces_ = 1;
  u64 windows_after_failure_ = 1;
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
  u64 bytes_held_ = 0;

  /// Of the last record with a time.
  Timestamp previous_{};
  /// The latest time so far, at the last round marker, and at the one before that.
  Timestamp latest_{};
  Timestamp latest_at_marker_{};
  RecordTime complete_until_;
};

}  // namespace reperf
