#include "reading/session/session.h"

#include <atomic>

#include "base/threads/parallel.h"
#include "format/records/samples/wall_samples.h"
#include "reading/session/preloading.h"

namespace reperf {
namespace {

constexpr size_t kUnorderedSegmentSize = 128 * kKiB;
/// Smaller, since a segment that straddles two slices is read for both.
constexpr size_t kOrderedSegmentSize = 16 * kKiB;

/// How much of a stream is read before the workers take over.
constexpr u64 kBatchSizePerJob = 2 * kMiB;

}  // namespace

Session::Session(Recording recording, SessionOptions options)
    : recording_(std::move(recording)),
      options_(std::move(options)),
      index_(recording_, options_.symbols),
      access_(recording_, options_.maps_files),
      skimmer_(recording_, index_, access_,
               {options_.jobs, options_.piece_size, options_.s390_guest_rule}),
      gatherer_(recording_, index_, access_, spool_),
      workspaces_(options_.jobs) {
  if (options_.switches.any()) index_.sample_switch.emplace(options_.switches, recording_.events);
  if (options_.stitches_calls) index_.stitcher.emplace(recording_);
}

Session::~Session() = default;

bool Session::skim_step(size_t segment_size) {
  const auto show_progress = [this] { report_progress("Reading", recording_.source->progress()); };
  const bool has_more = skimmer_.step(segment_size, show_progress);
  if (has_more) show_progress();
  return has_more;
}

void Session::skim() {
  ++batch_number_;
  while (skim_step(kUnorderedSegmentSize)) {
    skimmer_.segments().clear();
    // Only a stream may have no end, so only its changes are applied as they come.
    if (skimmer_.bytes_held() > 0) advance();
  }
  advance();
}

void Session::for_each_batch(size_t segment_size, SymbolNeeds needs,
                             const std::function<void(RecordTime)>& process) {
  for (bool more = true; more;) {
    const u64 start = skimmer_.bytes_held();
    const auto batch_is_due = [&] {
      const u64 size = skimmer_.bytes_held() - start;
      return size >= kBatchSizePerJob * options_.jobs ||
             (size > 0 && recording_.source->would_block());
    };
    do {
      more = skim_step(segment_size);
    } while (more && !batch_is_due());
    bytes_waiting_ += skimmer_.bytes_held() - start;
    ++batch_number_;
    // A batch costs time for each segment that waits, so one that could deliver none is skipped.
    if (advance()) {
      if (!std::exchange(has_preloaded_, true)) preload(needs);
      process(horizon_);
      recount_waiting();
    }
    if (bytes_waiting_ > options_.most_bytes_waiting) spill();
  }
}

void Session::preload(SymbolNeeds needs) {
  constexpr size_t kProbes = 16;
  constexpr size_t kSamplesInProbe = 64;
  const std::vector<Segment>& segments = skimmer_.segments();
  if (needs == SymbolNeeds::none || !options_.wants_symbols || options_.symbols.debuginfod ||
      options_.jobs < 2 || segments.size() < kProbes)
    return;
  const size_t probe_size = (recording_.events.samples(PERF_SAMPLE_STACK_USER) ? 32 : 4) * kKiB;
  std::vector<char> buffer(kProbes * probe_size);
  std::vector<TimedRecord> samples;
  for (size_t probe = 0; probe < kProbes; ++probe) {
    const Segment& segment = segments[(2 * probe + 1) * segments.size() / (2 * kProbes)];
    if (segment.spilled) continue;
    const std::span<char> room(&buffer[probe * probe_size],
                               std::min<size_t>(probe_size, segment.size));
    // A copy is cheaper than mapping a block for so little.
    if (!segment.data) recording_.source->reread(segment.position, room);
    const size_t most = samples.size() + kSamplesInProbe;
    gatherer_.gather_bytes(segment, {segment.data ? segment.data.get() : room.data(), room.size()},
                           {{}, horizon_}, Selection::samples, samples);
    samples.resize(std::min(most, samples.size()));
  }
  preload_busy_binaries(*this, samples, needs);
}

void Session::hold(const Segment& segment) const {
  if (segment.is_in_file()) access_.hold(segment.position, segment.size);
}

void Session::release(const Segment& segment) const {
  if (segment.is_in_file()) access_.release(segment.position, segment.size);
}

bool Session::advance() {
  const RecordTime horizon = skimmer_.horizon();
  if (horizon <= horizon_ && horizon != kEndOfTime) return false;
  horizon_ = horizon;
  // A deferred chain is named as of its own time, which may lie beyond the horizon.
  index_.history.advance(skimmer_.complete_until());
  if (index_.sample_switch) index_.sample_switch->advance(horizon);
  if (index_.stitcher) index_.stitcher->advance(horizon);
  return true;
}

void Session::recount_waiting() {
  bytes_waiting_ = 0;
  bool any_spilled = false;
  for (const Segment& segment : skimmer_.segments()) {
    bytes_waiting_ += segment.data ? segment.size : 0;
    any_spilled = any_spilled || segment.spilled;
  }
  if (!any_spilled) spool_.reset();
}

void Session::spill() {
  Spool& spool = spool_ ? *spool_ : spool_.emplace();
  for (Segment& segment : skimmer_.segments()) {
    if (!segment.data) continue;
    segment.spilled = spool.append({segment.data.get(), segment.size});
    segment.data.reset();
  }
  bytes_waiting_ = 0;
}

void Session::forget_if_due() {
  ++batch_number_;
  RecordTime oldest = horizon_;
  for (const Segment& segment : skimmer_.segments()) oldest = std::min(oldest, segment.first());
  index_.history.forget_if_due(oldest);
  if (index_.sample_switch) index_.sample_switch->forget_before(oldest);
  if (index_.stitcher) index_.stitcher->forget_before(oldest);
}

void Session::decode_embedded(const TimedRecord& timed, Sample& sample) const {
  guarded(timed, [&] {
    decode_embedded_off_cpu(timed.event->layout.raw_data_of(record(timed)), recording_.header.order,
                            sample);
    // Some releases of perf swap the two in the samples of long waits.
    const Task swapped{Pid{raw(sample.tid)}, main_thread(sample.pid)};
    if (history().process_of(swapped.tid) == swapped.pid)
      std::tie(sample.pid, sample.tid) = std::pair(swapped.pid, swapped.tid);
  });
}

void Session::decode_tail(const TimedRecord& timed, Sample& sample) const {
  try {
    timed.event->layout.decode_tail(record(timed), sample);
    if (timed.event->embeds_sample) decode_embedded(timed, sample);
    sample.deferred_callchain =
        sample.deferral_cookie ? index_.deferred_chains.find(sample.tid, *sample.deferral_cookie,
                                                             recording_.header.order)
                               : Words();
  } catch (const Malformed& error) {
    index_.corruption.report(timed.moment.position, RecordType::sample, error.what());
    sample = {};
    decode_head(timed, sample);
  }
}

void Session::visit_samples(const RecordVisitor& visit, const UnorderedVisit& how) {
  std::vector<Segment>& segments = skimmer_.segments();
  for_each_batch(kUnorderedSegmentSize, how.needs, [&](RecordTime horizon) {
    const auto ready =
        std::stable_partition(segments.begin(), segments.end(),
                              [&](const Segment& segment) { return segment.last() > horizon; });
    const std::span<Segment> batch(ready, segments.end());
    const bool may_pause = how.should_pause && is_skimmed() && skimmer_.bytes_held() == 0;
    if (may_pause && bytes_visited_ == 0) spread_over_recording(batch);
    // A worker holds only its last segment, since the order may leap about the file.
    std::vector<const Segment*> held(options_.jobs);
    std::atomic<bool> is_paused = false;
    parallel_for(batch.size(), options_.jobs, [&](size_t index, unsigned worker) {
      if (is_paused) return;
      hold(batch[index]);
      if (const Segment* last = std::exchange(held[worker], &batch[index])) release(*last);
      Workspace& workspace = workspaces_[worker];
      gatherer_.gather(batch[index], Selection::samples, workspace);
      visit(workspace.records, worker);
      batch[index].delivered = kEndOfTime;
      if (worker == 0) report_items("Analysing", index, batch.size());
      // A recording starts with mappings, and a pause is for showing samples.
      if (worker == 0 && may_pause && !workspace.records.empty()) is_paused = how.should_pause();
    });
    for (const Segment* last : held) {
      if (last != nullptr) release(*last);
    }
    access_.check_at_end();
    bytes_left_ = 0;
    std::erase_if(segments, [&](const Segment& segment) {
      (segment.delivered == kEndOfTime ? bytes_visited_ : bytes_left_) += segment.size;
      return segment.delivered == kEndOfTime;
    });
    if (is_skimmed() && segments.empty()) segments.shrink_to_fit();
  });
}

void Session::visit_in_order(std::span<const Slice> slices, const OrderedVisit& visit,
                             const LoopBody& read) {
  for (const Slice& slice : slices) {
    for (const Slice::Part& part : slice.parts) hold(*part.segment);
  }
  // A worker releases a slice when it starts on its next, so that no other has to wait for that.
  std::vector<const Slice*> held(options_.jobs);
  const auto release_parts = [&](const Slice* slice) {
    if (slice == nullptr) return;
    for (const Slice::Part& part : slice->parts) release(*part.segment);
  };
  parallel_pipeline(
      slices.size(), options_.jobs,
      [&](size_t index, unsigned worker) {
        release_parts(std::exchange(held[worker], &slices[index]));
        read(index, worker);
      },
      [&](size_t index, unsigned worker) {
        access_.check();
        visit.finish(worker);
        report_items("Writing", index, slices.size());
      });
  std::ranges::for_each(held, release_parts);
  access_.check_at_end();
}

void Session::visit_in_time_order(const OrderedVisit& visit) {
  const SymbolNeeds needs =
      recording_.events.samples(PERF_SAMPLE_STACK_USER) ? SymbolNeeds::frames : SymbolNeeds::names;
  const Selection selection =
      visit.keeps_stamps_of_losses ? Selection::kernel_records : Selection::losses_first;
  for_each_batch(kOrderedSegmentSize, needs, [&](RecordTime horizon) {
    visit.prepare();
    const std::vector<Slice> slices = cut_into_slices(skimmer_.segments(), horizon, options_.jobs);
    visit_in_order(slices, visit, [&](size_t index, unsigned worker) {
      Workspace& workspace = workspaces_[worker];
      gatherer_.gather(slices[index].parts, slices[index].until, selection, workspace);
      std::span<TimedRecord> records = workspace.records;
      if (visit.wants) records = records.first(visit.wants(records));
      visit.visit(workspace.merger.merge(records), worker);
    });
    drop_delivered(skimmer_.segments(), horizon);
  });
}

void Session::visit_in_file_order(const OrderedVisit& visit) {
  std::vector<Segment>& segments = skimmer_.segments();
  const Selection selection =
      visit.splits_counters ? Selection::all_counters : Selection::all_records;
  for_each_batch(kOrderedSegmentSize, SymbolNeeds::none, [&](RecordTime horizon) {
    visit.prepare();
    std::vector<Slice> slices;
    for (const Segment& segment : segments) {
      if (segment.last() > horizon) break;
      slices.push_back({{{&segment, {}}}, kEndOfTime});
    }
    visit_in_order(slices, visit, [&](size_t index, unsigned worker) {
      gatherer_.gather(segments[index], selection, workspaces_[worker]);
      visit.visit(workspaces_[worker].records, worker);
    });
    segments.erase(segments.begin(), segments.begin() + std::ssize(slices));
  });
}

void Session::report_progress(std::string_view activity, double share) const {
  if (options_.progress && share > 0) options_.progress(activity, share);
}

void Session::report_items(std::string_view activity, size_t done, size_t total) const {
  // In batches, the share of the input is the better measure.
  if (skimmer_.bytes_held() == 0)
    report_progress(activity, static_cast<double>(done) / static_cast<double>(total));
}

std::vector<std::string> Session::warnings() const {
  std::vector<std::string> warnings = describe_gaps(recording_, counts());
  for (std::string& problem : binaries().problems()) warnings.push_back(std::move(problem));
  for (std::string& remark : advice()) warnings.push_back(std::move(remark));
  if (index_.sample_switch) warnings.push_back(index_.sample_switch->problem(recording_.events));
  std::erase(warnings, "");
  return warnings;
}

std::vector<std::string> Session::advice() const {
  std::vector<std::string> remarks{unwinding_.describe(), false_chains_.describe(),
                                   unnamed_code_.describe(binaries().loader())};
  std::erase(remarks, "");
  return remarks;
}

}  // namespace reperf
