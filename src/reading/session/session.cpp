#include "reading/session/session.h"

#include "base/parallel.h"
#include "format/records/wall_samples.h"

namespace reperf {
namespace {

constexpr size_t kUnorderedSegmentSize = 128 * kKiB;
/// Smaller, since a segment that straddles two slices is read for both.
constexpr size_t kOrderedSegmentSize = 16 * kKiB;

/// How much of a stream is read before the workers take over.
constexpr u64 kBatchSizePerJob = 2 * kMiB;

/// The bytes of the first parts that one read can fetch.
size_t adjoining_size(std::span<const Slice::Part> parts) {
  size_t size = 0;
  for (const Slice::Part& part : parts) {
    const Segment& first = *parts[0].segment;
    const Segment& next = *part.segment;
    const bool adjoins = first.spilled ? next.spilled == *first.spilled + size
                                       : !next.spilled && next.position == first.position + size;
    if (next.data || !adjoins) break;
    size += part.segment->size;
  }
  return size;
}

}  // namespace

/// One worker's buffers, reused from call to call.
struct alignas(64) Session::Workspace {
  std::vector<char> bytes;
  std::vector<TimedRecord> records;
  RunMerger merger;

  std::span<char> start(size_t size) {
    records.clear();
    if (bytes.size() < size) bytes.resize(size);
    return bytes;
  }
};

Session::Session(Recording recording, SessionOptions options)
    : recording_(std::move(recording)),
      options_(std::move(options)),
      index_(recording_, options_.symbols),
      preloader_(options_.wants_symbols && !options_.symbols.debuginfod ? options_.jobs - 1 : 0),
      skimmer_(recording_, index_, preloader_, options_.jobs, options_.s390_guest_rule),
      workspaces_(options_.jobs) {
  if (options_.switches.any()) index_.sample_switch.emplace(options_.switches, recording_.events);
  if (options_.stitches_calls) index_.stitcher.emplace(recording_);
}

Session::~Session() = default;

void Session::skim() {
  while (skimmer_.step(kUnorderedSegmentSize)) {
    skimmer_.segments().clear();
    report_progress("Reading", recording_.source->progress());
    // Only a stream may have no end, so only its changes are applied as they come.
    if (skimmer_.bytes_held() > 0) advance();
  }
  advance();
  preloader_.withdraw_offers();
}

void Session::for_each_batch(size_t segment_size, const std::function<void(RecordTime)>& process) {
  // Otherwise the other cores load symbols meanwhile.
  if (!options_.wants_symbols) {
    recording_.source->feed_in_turns(options_.jobs, [&] {
      report_progress("Reading", recording_.source->progress());
      return skimmer_.step_in_window(segment_size);
    });
  }
  for (bool more = true; more;) {
    const u64 start = skimmer_.bytes_held();
    const auto batch_is_due = [&] {
      const u64 size = skimmer_.bytes_held() - start;
      return size >= kBatchSizePerJob * options_.jobs ||
             (size > 0 && recording_.source->would_block());
    };
    while ((more = skimmer_.step(segment_size)) && !batch_is_due())
      report_progress("Reading", recording_.source->progress());
    if (skimmer_.ended()) preloader_.withdraw_offers();
    bytes_waiting_ += skimmer_.bytes_held() - start;
    // A batch costs time for each segment that waits, so one that could deliver none is skipped.
    if (advance()) {
      process(horizon_);
      recount_waiting();
    }
    if (bytes_waiting_ > options_.most_bytes_waiting) spill();
  }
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
  RecordTime oldest = horizon_;
  for (const Segment& segment : skimmer_.segments()) oldest = std::min(oldest, segment.first());
  index_.history.forget_if_due(oldest);
  if (index_.sample_switch) index_.sample_switch->forget_before(oldest);
  if (index_.stitcher) index_.stitcher->forget_before(oldest);
}

std::optional<TimedRecord> Session::interpret(const Record& record, Position position,
                                              Selection selection) const {
  const EventList& events = recording_.events;
  const auto timed = [&](const RecordedEvent* event, Timestamp time) {
    return TimedRecord({ordering_time(events, time), position}, record.bytes().data(), event);
  };
  try {
    if (record.type == RecordType::sample) [[likely]] {
      const RecordedEvent* event = events.of_sample(record);
      if (event != nullptr && record.body.size() >= event->layout.head_size())
        return timed(event, event->layout.time_of(record));
    } else if (selection != Selection::samples && record.from_kernel() &&
               !record_type_name(record.type).empty()) {
      return timed(&events.of_trailer(record), events.stamp_of(record).time);
    }
  } catch (const Malformed&) {
    // The skim has reported it.
  }
  const bool wants_all =
      selection == Selection::all_records || selection == Selection::all_counters;
  return wants_all ? std::optional(timed(nullptr, Timestamp{})) : std::nullopt;
}

void Session::gather(const Segment& segment, Selection selection, Workspace& workspace) const {
  const Slice::Part whole{&segment, {}};
  gather({&whole, 1}, kEndOfTime, selection, workspace);
}

void Session::gather(std::span<const Slice::Part> parts, RecordTime until, Selection selection,
                     Workspace& workspace) const {
  size_t size = 0;
  for (const Slice::Part& part : parts) size += part.segment->data ? 0 : part.segment->size;
  std::span<char> room = workspace.start(size);
  Bytes ahead;
  for (; !parts.empty(); parts = parts.subspan(1)) {
    const Segment& segment = *parts[0].segment;
    if (segment.data) {
      ahead = {segment.data.get(), segment.size};
    } else if (ahead.empty()) {
      const std::span<char> run = room.first(adjoining_size(parts));
      segment.spilled ? spool_.value().read(*segment.spilled, run)
                      : recording_.source->reread(segment.position, run);
      ahead = run;
      room = room.subspan(run.size());
    }
    gather_bytes(segment, ahead.first(segment.size), {parts[0].from, until}, selection,
                 workspace.records);
    ahead = ahead.subspan(segment.size);
  }
  if (!index_.sample_switch || selection == Selection::all_records) return;
  const SampleSwitch& sample_switch = *index_.sample_switch;
  std::erase_if(workspace.records, [&](const TimedRecord& timed) {
    return record(timed).type == RecordType::sample && !sample_switch.shows(timed.moment);
  });
}

void Session::gather_bytes(const Segment& segment, Bytes bytes, Interval wanted,
                           Selection selection, std::vector<TimedRecord>& records) const {
  CounterReadings counters = segment.counters;
  size_t offset = 0;
  while (true) {
    offset +=
        gather_plain_samples(bytes.subspan(offset), segment.position + offset, wanted, records);
    const auto record = first_record(bytes.subspan(offset), recording_.header.order);
    if (!record) return;
    auto timed = interpret(*record, segment.position + offset, selection);
    offset += record->size();
    if (timed && record->type == RecordType::lost && selection == Selection::losses_first)
      backdate_loss(*timed, bytes.subspan(offset));
    if (!timed) continue;
    if (selection != Selection::all_records && record->type == RecordType::sample &&
        timed->event != nullptr && carries_counters(timed->event->attr)) {
      gather_counters(*timed, wanted, counters, records);
    } else if (wanted.contains(timed->moment)) {
      records.push_back(*timed);
    }
  }
}

void Session::backdate_loss(TimedRecord& loss, Bytes following) const {
  const auto next = first_record(following, recording_.header.order);
  const auto bringer = next ? interpret(*next, {}, Selection::kernel_records) : std::nullopt;
  if (!bringer || bringer->moment.time == Timestamp{}) return;
  guarded(loss, [&] {
    const EventList& events = recording_.events;
    const Cpu cpu = next->type == RecordType::sample ? bringer->event->layout.cpu_of(*next)
                                                     : events.stamp_of(*next).cpu;
    // One without an id is a recorder's own.
    if (record(loss).cursor().read<EventId>() != EventId{} &&
        events.stamp_of(record(loss)).cpu == cpu)
      loss.moment.time = std::min(loss.moment.time, bringer->moment.time);
  });
}

size_t Session::gather_plain_samples(Bytes bytes, Position position, Interval wanted,
                                     std::vector<TimedRecord>& records) const {
  return recording_.events.for_each_plain_sample(
      bytes, recording_.header.order,
      [&](const Record& record, const RecordedEvent& event, Timestamp time) {
        const char* const start = record.bytes().data();
        const RecordTime moment{time, position + (start - bytes.data())};
        // The times alone nearly always settle it.
        if (time <= wanted.from.time || time >= wanted.until.time) {
          if (time == kEndOfTime.time) return false;
          if (!wanted.contains(moment)) return true;
        }
        records.emplace_back(moment, start, &event);
        return true;
      });
}

void Session::gather_counters(const TimedRecord& timed, Interval wanted, CounterReadings& counters,
                              std::vector<TimedRecord>& records) const {
  guarded(timed, [&] {
    for_each_counter(*timed.event, record(timed), [&](CounterKey key, u64 total) {
      const RecordedEvent* member = recording_.events.find(key.first);
      const u64 before = std::exchange(counters[key], total);
      if (member == nullptr || total <= before || !wanted.contains(timed.moment)) return;
      TimedRecord& counted = records.emplace_back(timed);
      counted.counted_event = member;
      counted.growth = total - before;
    });
  });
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

void Session::visit_samples(const RecordVisitor& visit) {
  std::vector<Segment>& segments = skimmer_.segments();
  for_each_batch(kUnorderedSegmentSize, [&](RecordTime horizon) {
    const auto ready =
        std::stable_partition(segments.begin(), segments.end(),
                              [&](const Segment& segment) { return segment.last() > horizon; });
    const std::span<const Segment> batch(ready, segments.end());
    parallel_for(batch.size(), options_.jobs, [&](size_t index, unsigned worker) {
      Workspace& workspace = workspaces_[worker];
      gather(batch[index], Selection::samples, workspace);
      visit(workspace.records, worker);
      if (worker == 0) report_items("Analysing", index, batch.size());
    });
    segments.erase(ready, segments.end());
  });
}

void Session::visit_in_time_order(const OrderedVisit& visit) {
  for_each_batch(kOrderedSegmentSize, [&](RecordTime horizon) {
    visit.prepare();
    const std::vector<Slice> slices = cut_into_slices(skimmer_.segments(), horizon);
    const auto sort_and_visit = [&](size_t index, unsigned worker) {
      Workspace& workspace = workspaces_[worker];
      gather(slices[index].parts, slices[index].until,
             visit.keeps_stamps_of_losses ? Selection::kernel_records : Selection::losses_first,
             workspace);
      std::span<TimedRecord> records = workspace.records;
      if (visit.wants) records = records.first(visit.wants(records));
      visit.visit(workspace.merger.merge(records), worker);
    };
    parallel_pipeline(slices.size(), options_.jobs, sort_and_visit,
                      [&](size_t index, unsigned worker) {
                        visit.finish(worker);
                        report_items("Writing", index, slices.size());
                      });
    drop_delivered(skimmer_.segments(), horizon);
  });
}

void Session::visit_in_file_order(const OrderedVisit& visit) {
  std::vector<Segment>& segments = skimmer_.segments();
  for_each_batch(kOrderedSegmentSize, [&](RecordTime horizon) {
    visit.prepare();
    const auto end = std::find_if(segments.begin(), segments.end(),
                                  [&](const Segment& segment) { return segment.last() > horizon; });
    const auto gather_and_visit = [&](size_t index, unsigned worker) {
      Workspace& workspace = workspaces_[worker];
      gather(segments[index],
             visit.splits_counters ? Selection::all_counters : Selection::all_records, workspace);
      visit.visit(workspace.records, worker);
    };
    parallel_pipeline(end - segments.begin(), options_.jobs, gather_and_visit,
                      [&](size_t, unsigned worker) { visit.finish(worker); });
    segments.erase(segments.begin(), end);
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
