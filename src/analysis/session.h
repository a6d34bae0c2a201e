#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/skimmer.h"

namespace reperf {

/// Told now and then how far a pass has come, by one thread at a time.
using Progress = std::function<void(std::string_view activity, u64 done, u64 total)>;

struct SessionOptions {
  unsigned jobs = 1;
  SymbolOptions symbols;
  /// Whether addresses will be named, so that symbols are worth loading early.
  bool wants_symbols = true;
  Progress progress;
};

/// A kernel record with what is needed to interpret it.
struct TimedRecord {
  Moment moment;
  const RecordedEvent* event;
  const char* start;
};

/// Called with some of a recording's records, which last only for the call. No two calls that
/// overlap in time share a worker number.
using RecordVisitor = std::function<void(std::span<const TimedRecord> records, unsigned worker)>;

/// One reading of a recording. Exactly one of `skim`, `visit_samples` and `visit_in_order` may be
/// called; during a visit, any worker may use the const members.
class Session {
 public:
  Session(Recording recording, SessionOptions options);

  /// Only counts the records.
  void skim();

  /// Hands out every sample, in no particular order.
  void visit_samples(const RecordVisitor& visit);

  /// Hands out every kernel record in sorted slices, several at a time. After each, and in the
  /// order of the slices, `finish` is called on the same worker.
  void visit_in_order(const RecordVisitor& visit,
                      const std::function<void(unsigned worker)>& finish);

  [[nodiscard]] unsigned jobs() const { return options_.jobs; }
  [[nodiscard]] const Recording& recording() const { return recording_; }
  [[nodiscard]] const Timeline& timeline() const { return timeline_; }
  [[nodiscard]] const BinaryCatalog& binaries() const { return binaries_; }
  [[nodiscard]] const RecordCounts& counts() const { return skimmer_.counts(); }

  [[nodiscard]] Record record(const TimedRecord& timed) const {
    return Record::at(timed.start, recording_.header.order);
  }

  /// Decodes what follows a sample's head, and says where it is if it is corrupt.
  void decode_tail(const TimedRecord& timed, Sample& sample) const {
    try {
      timed.event->layout.decode_tail(record(timed), sample);
    } catch (const Malformed& error) {
      throw corruption_error(recording_, timed.moment.position, error.what());
    }
  }

  /// What the user should know about the results, once a visit has ended.
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  struct Workspace;

  Moment skim_batch(size_t segment_size);
  void gather(const Segment& segment, Interval wanted, bool samples_only, std::span<char> room,
              std::vector<TimedRecord>& records) const;
  void report_progress(std::string_view activity, u64 done, u64 total) const;

  Recording recording_;
  SessionOptions options_;
  BinaryCatalog binaries_;
  Timeline timeline_;
  Preloader preloader_;
  Skimmer skimmer_;
};

}  // namespace reperf
