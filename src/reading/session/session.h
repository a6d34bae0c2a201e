#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/threads/parallel.h"
#include "format/files/sources/spool.h"
#include "reading/session/record_gatherer.h"
#include "reading/session/skim/skimmer.h"
#include "reading/session/tallies/chain_tally.h"
#include "reading/session/tallies/unnamed_tally.h"
#include "unwind/unwind_tally.h"

namespace reperf {

/// Progress callback. `share` runs from 0 to 1. Calls never overlap.
using Progress = std::function<void(std::string_view activity, double share)>;

struct SessionOptions {
  unsigned jobs = 1;
  SymbolOptions symbols;
  /// Whether addresses will be named, so that symbols are worth loading early.
  bool wants_symbols = true;
  /// Files are read in place, which saves a copy but takes over SIGBUS: see FileMap.
  bool maps_files = false;
  Progress progress;
  S390GuestRule s390_guest_rule = S390GuestRule::configuration_level;
  /// A stream's records wait until round markers show that none comes before them. Beyond this many
  /// bytes they wait in a temporary file.
  u64 most_bytes_waiting = 512 * kMiB;
  /// Visits leave out the samples for which the switch is off, except in the file's order.
  SwitchOptions switches;
  bool stitches_calls = false;
  /// What one worker skims at a time.
  size_t piece_size = 2 * kMiB;
};

/// Which tables of the busy binaries a visit will use.
enum class SymbolNeeds : u8 {
  none,
  names,
  /// Also the ranges of functions that have no names.
  functions,
  /// Also the unwind rules.
  frames,
};

struct UnorderedVisit {
  SymbolNeeds needs = SymbolNeeds::names;
  /// If set, the caller's thread asks it now and then, if the recording is a plain file.
  /// If it says so, the visit returns, and the next goes on. The samples so far are from all over
  /// the recording.
  std::function<bool()> should_pause;
};

/// Called with some of a recording's records, which last for the call, and in an OrderedVisit
/// until its `finish`. No two calls that
/// overlap in time share a worker number.
using RecordVisitor = std::function<void(std::span<const TimedRecord> records, unsigned worker)>;

/// Moves the records that it wants to the front, in their order, and returns their number.
using RecordChoice = std::function<size_t(std::span<TimedRecord>)>;

/// What to do with records that must be shown in order.
struct OrderedVisit {
  /// Called before each batch, with no worker running: a stream may have described more events.
  std::function<void()> prepare;
  /// Called for consecutive runs of records, several at a time.
  RecordVisitor visit;
  /// Called after each run, on the same worker and in the order of the runs.
  std::function<void(unsigned worker)> finish;
  /// If set, the records that it refuses are dropped before they are sorted.
  RecordChoice wants;
  /// The kernel stamps a PERF_RECORD_LOST just after the record that brings it along. Unless this
  /// is set, the loss is handed out first, so that nothing takes that record for one from before
  /// the gap.
  bool keeps_stamps_of_losses = false;
  /// In file order too, a sample that carries counters then comes once for each that grew.
  bool splits_counters = false;
};

/// One reading of a recording, by either `skim` or one of the visits. During a visit, any worker
/// may use the const members.
///
/// A file is skimmed whole, and then the workers read its samples. Data that can be read only once
/// takes the same way in batches, as far as its PERF_RECORD_FINISHED_ROUND markers allow. A live
/// source pauses now and then: the visit returns, and the next call goes on from there.
class Session {
 public:
  Session(Recording recording, SessionOptions options);
  ~Session();

  /// Only counts the records.
  void skim();
  /// Hands out every sample, in no particular order.
  void visit_samples(const RecordVisitor& visit, const UnorderedVisit& how = {});
  /// Hands out every kernel record, by time.
  void visit_in_time_order(const OrderedVisit& visit);
  /// Hands out every record as it stands in the file, each once.
  void visit_in_file_order(const OrderedVisit& visit);

  /// Between visits, lets the history forget what the records still to come cannot refer to. See
  /// `TaskHistory::generation`.
  void forget_if_due();

  void stop_showing_progress() { options_.progress = {}; }

  /// Whether no further record can change the history.
  [[nodiscard]] bool is_skimmed() const { return skimmer_.ended(); }
  /// The share of the skimmed bytes that the last `visit_samples` has not handed out.
  [[nodiscard]] double share_left() const {
    return static_cast<double>(bytes_left_) /
           static_cast<double>(std::max<u64>(1, bytes_left_ + bytes_visited_));
  }
  /// Changes whenever the history may have, and with it the events.
  [[nodiscard]] u64 batch_number() const { return batch_number_; }

  [[nodiscard]] unsigned jobs() const { return options_.jobs; }
  [[nodiscard]] const Recording& recording() const { return recording_; }
  [[nodiscard]] const TaskHistory& history() const { return index_.history; }
  [[nodiscard]] const BinaryCatalog& binaries() const { return index_.history.binaries(); }
  [[nodiscard]] const GuestTable& guests() const { return binaries().guest_table(); }
  [[nodiscard]] const GuestOrigins& guest_origins() const { return index_.guest_origins; }
  [[nodiscard]] const RecordCounts& counts() const { return index_.counts; }

  [[nodiscard]] Record record(const TimedRecord& timed) const {
    return Record::at(timed.start, recording_.header.order);
  }

  [[gnu::always_inline]] void decode_head(const TimedRecord& timed, Sample& sample) const {
    timed.event->layout.decode_head(record(timed), sample);
    if (timed.growth != 0) sample.period = timed.growth;
    if (timed.event->embeds_sample) [[unlikely]]
      decode_embedded(timed, sample);
    if (is_guest(sample.mode) && !is_guest_sample(sample.mode, timed.event->attr))
      sample.mode = CpuMode::kernel;
  }

  /// Decodes what follows a sample's head. If that is corrupt, it is noted and left empty.
  void decode_tail(const TimedRecord& timed, Sample& sample) const;

  /// For a sample with a deferred chain: when that was taken.
  [[nodiscard]] RecordTime moment_of_deferred_chain(const Sample& sample) const {
    return index_.deferred_chains.moment_of(sample.tid, sample.deferral_cookie.value_or(0));
  }
  /// Whether the switch of the options may have hidden samples between these times.
  [[nodiscard]] bool switches_between(Timestamp from, Timestamp until) const {
    return index_.sample_switch && index_.sample_switch->flips_between(from, until);
  }
  /// The calls beyond those in a sample's branches, if the options ask for them.
  [[nodiscard]] std::span<const Address> stitched_calls(const TimedRecord& timed) const {
    return index_.stitcher ? index_.stitcher->lost_calls(timed.moment) : std::span<const Address>();
  }

  /// Runs `use`, and notes the record as corrupt if that throws Malformed.
  template <class Use>
  void guarded(const TimedRecord& timed, Use use) const {
    index_.guarded(timed, record(timed), use);
  }

  /// Any worker may add to these two.
  [[nodiscard]] UnwindTally& unwinding() const { return unwinding_; }
  [[nodiscard]] ChainTally& false_chains() const { return false_chains_; }
  /// It is added to between visits.
  [[nodiscard]] UnnamedTally& unnamed_code() { return unnamed_code_; }

  /// What the user should know about the results, once a visit has ended.
  [[nodiscard]] std::vector<std::string> warnings() const;
  /// Those of the warnings that only say how to get better stacks and names.
  [[nodiscard]] std::vector<std::string> advice() const;
  [[nodiscard]] std::optional<Error> corruption() const {
    return index_.corruption.error(recording_);
  }

 private:
  using Selection = RecordGatherer::Selection;
  using Workspace = RecordGatherer::Workspace;

  void decode_embedded(const TimedRecord& timed, Sample& sample) const;

  /// Calls `process(horizon)` whenever the segments before that moment are ready.
  void for_each_batch(size_t segment_size, SymbolNeeds needs,
                      const std::function<void(RecordTime horizon)>& process);
  /// Calls `read` for each slice on any worker, and the visit's `finish` in their order.
  void visit_in_order(std::span<const Slice> slices, const OrderedVisit& visit,
                      const LoopBody& read);
  bool skim_step(size_t segment_size);
  void preload(SymbolNeeds needs);
  /// Each part is held once, and released when its records are no longer used.
  void hold(const Segment& segment) const;
  void release(const Segment& segment) const;
  /// Brings the history up to the skimmer's horizon. False if that has not moved.
  bool advance();
  /// Moves the bytes that segments hold to the spool.
  void spill();
  void recount_waiting();
  void report_progress(std::string_view activity, double share) const;
  void report_items(std::string_view activity, size_t done, size_t total) const;

  Recording recording_;
  SessionOptions options_;
  RecordingIndex index_;
  RecordAccess access_;
  Skimmer skimmer_;
  std::optional<Spool> spool_;
  RecordGatherer gatherer_;
  std::vector<Workspace> workspaces_;
  /// Of the last batch.
  RecordTime horizon_;
  u64 batch_number_ = 0;
  bool has_preloaded_ = false;
  u64 bytes_visited_ = 0;
  u64 bytes_left_ = 0;
  /// What segments hold in memory.
  u64 bytes_waiting_ = 0;
  mutable UnwindTally unwinding_;
  mutable ChainTally false_chains_;
  mutable UnnamedTally unnamed_code_;
};

}  // namespace reperf
