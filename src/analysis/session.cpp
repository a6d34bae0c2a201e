#include "analysis/session.h"

#include "base/formatted.h"
#include "base/parallel.h"
#include "base/text.h"

namespace reperf {
namespace {

constexpr size_t kUnorderedSegmentSize = 128 * kKiB;
/// Smaller, since a segment that straddles two slices is read for both.
constexpr size_t kOrderedSegmentSize = 16 * kKiB;

/// Sorts records that already form a few ascending runs.
void merge_runs(std::vector<TimedRecord>& records, std::vector<TimedRecord>& scratch) {
  const auto earlier = [](const TimedRecord& a, const TimedRecord& b) {
    return a.moment < b.moment;
  };
  for (size_t merges = 2; merges > 1;) {
    merges = 0;
    scratch.resize(records.size());
    for (auto first = records.begin(); first != records.end(); ++merges) {
      const auto middle = std::is_sorted_until(first, records.end(), earlier);
      if (first == records.begin() && middle == records.end()) return;
      const auto last = std::is_sorted_until(middle, records.end(), earlier);
      std::merge(first, middle, middle, last, scratch.begin() + (first - records.begin()), earlier);
      first = last;
    }
    records.swap(scratch);
  }
}

}  // namespace

/// One worker's buffers, reused from call to call.
struct alignas(64) Session::Workspace {
  std::vector<char> bytes;
  std::vector<TimedRecord> records;
  std::vector<TimedRecord> scratch;

  std::span<char> start(size_t size) {
    records.clear();
    if (bytes.size() < size) bytes.resize(size);
    return bytes;
  }
};

Session::Session(Recording recording, SessionOptions options)
    : recording_(std::move(recording)),
      options_(std::move(options)),
      binaries_(recording_, options_.symbols),
      preloader_(options_.wants_symbols ? options_.jobs - 1 : 0),
      skimmer_(recording_, binaries_, timeline_, preloader_) {}

void Session::skim() {
  while (skimmer_.step(kUnorderedSegmentSize)) skimmer_.segments().clear();
}

Moment Session::skim_batch(size_t segment_size) {
  while (skimmer_.step(segment_size)) {
    report_progress("Reading", skimmer_.bytes_skimmed(), recording_.source->total_size());
  }
  preloader_.withdraw_offers();
  return skimmer_.settle();
}

void Session::gather(const Segment& segment, Interval wanted, bool samples_only,
                     std::span<char> room, std::vector<TimedRecord>& records) const {
  if (!segment.data) recording_.source->reread(segment.position, room.first(segment.size));
  const Bytes bytes(segment.data ? segment.data.get() : room.data(), segment.size);
  const EventList& events = recording_.events;
  for_each_record(bytes, recording_.header.order, [&](const Record& record, size_t offset) {
    const RecordedEvent* event = nullptr;
    Timestamp time{};
    if (record.type == RecordType::sample) [[likely]] {
      event = events.of_sample(record);
      // The size is checked again since the file may have been rewritten after the skim.
      if (event == nullptr || record.body.size() < event->layout.head_size()) return;
      time = event->layout.time_of(record);
    } else {
      if (samples_only || !record.from_kernel() || record_type_name(record.type).empty()) return;
      event = &events.of_trailer(record);
      time = events.stamp_of(record).time;
    }
    const Moment moment{ordering_time(events, time), segment.position + offset};
    if (wanted.contains(moment)) records.push_back({moment, event, &bytes[offset]});
  });
}

void Session::visit_samples(const RecordVisitor& visit) {
  std::vector<Workspace> workspaces(options_.jobs);
  skim_batch(kUnorderedSegmentSize);
  const std::vector<Segment>& segments = skimmer_.segments();
  parallel_for(segments.size(), options_.jobs, [&](size_t index, unsigned worker) {
    Workspace& workspace = workspaces[worker];
    gather(segments[index], {}, true, workspace.start(segments[index].size), workspace.records);
    visit(workspace.records, worker);
    if (worker == 0) report_progress("Analysing", index, segments.size());
  });
}

void Session::visit_in_order(const RecordVisitor& visit,
                             const std::function<void(unsigned)>& finish) {
  std::vector<Workspace> workspaces(options_.jobs);
  const Moment horizon = skim_batch(kOrderedSegmentSize);
  const std::vector<Slice> slices = cut_into_slices(skimmer_.segments(), horizon);
  const auto sort_and_visit = [&](size_t index, unsigned worker) {
    Workspace& workspace = workspaces[worker];
    size_t size = 0;
    for (const Slice::Part& part : slices[index].parts) size += part.segment->size;
    std::span<char> room = workspace.start(size);
    for (const Slice::Part& part : slices[index].parts) {
      gather(*part.segment, {part.from, slices[index].until}, false, room, workspace.records);
      room = room.subspan(part.segment->size);
    }
    merge_runs(workspace.records, workspace.scratch);
    visit(workspace.records, worker);
  };
  parallel_pipeline(slices.size(), options_.jobs, sort_and_visit,
                    [&](size_t index, unsigned worker) {
                      finish(worker);
                      report_progress("Writing", index, slices.size());
                    });
}

void Session::report_progress(std::string_view activity, u64 done, u64 total) const {
  if (options_.progress && total > 0) options_.progress(activity, done, total);
}

std::vector<std::string> Session::warnings() const {
  std::vector<std::string> warnings = binaries_.problems();
  if (counts().stray_samples > 0) {
    warnings.push_back(formatted("Left out {} that belong to none of the recording's events.",
                                 counted(counts().stray_samples, "sample")));
  }
  return warnings;
}

}  // namespace reperf
