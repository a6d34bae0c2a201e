#pragma once

#include "format/files/sources/spool.h"
#include "reading/session/record_access.h"
#include "reading/session/segment.h"
#include "reading/session/skim/recording_index.h"

namespace reperf {

/// Lists the records of segments that have been skimmed. Any number of workers may use it at once.
class RecordGatherer {
 public:
  enum class Selection : u8 { samples, kernel_records, losses_first, all_counters, all_records };

  /// One worker's buffers, reused from call to call.
  struct alignas(64) Workspace {
    std::vector<char> bytes;
    std::vector<TimedRecord> records;
    RunMerger merger;
  };

  /// The arguments must outlive it. The spool has the segments that were spilled.
  RecordGatherer(const Recording& recording, const RecordingIndex& index,
                 const RecordAccess& access, const std::optional<Spool>& spool)
      : recording_(recording), index_(index), access_(access), spool_(spool) {}

  /// These replace the workspace's records.
  void gather(const Segment& segment, Selection selection, Workspace& workspace) const;
  void gather(std::span<const Slice::Part> parts, RecordTime until, Selection selection,
              Workspace& workspace) const;
  /// Appends those in the first bytes of a segment.
  void gather_bytes(const Segment& segment, Bytes bytes, Interval wanted, Selection selection,
                    std::vector<TimedRecord>& records) const;

 private:
  [[nodiscard]] Record record(const TimedRecord& timed) const {
    return Record::at(timed.start, recording_.header.order);
  }
  /// Gives a loss the time of the first record in `following`, if that has brought it along.
  void backdate_loss(TimedRecord& loss, Bytes following) const;
  /// The fast way for the samples at the start of `bytes`. Returns the bytes that it has covered,
  /// which are all if no later record can be wanted.
  size_t gather_plain_samples(Bytes bytes, Position position, Interval wanted, bool is_in_order,
                              std::vector<TimedRecord>& records) const;
  void gather_counters(const TimedRecord& timed, Interval wanted, CounterReadings& counters,
                       std::vector<TimedRecord>& records) const;
  [[nodiscard]] std::optional<TimedRecord> interpret(const Record& record, Position position,
                                                     Selection selection) const;

  const Recording& recording_;
  const RecordingIndex& index_;
  const RecordAccess& access_;
  const std::optional<Spool>& spool_;
};

}  // namespace reperf
