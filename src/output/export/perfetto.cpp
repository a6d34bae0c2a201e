// Samples are PerfSample packets, for which Perfetto has tracks and flame graphs of its own. Slices
// and instants are TrackEvents, on a track for each thread and source. Perfetto sorts packets by
// time, so each slice is written whole when it is known. No packet names a clock, so times are
// shown as they were recorded.

#include "output/export/perfetto.h"

#include <deque>

#include "analysis/timeline/slice_lanes.h"
#include "base/strings/cpu_list.h"
#include "output/export/perfetto_sequence.h"

namespace reperf {
namespace {

/// TrackEvent.Type.
enum TrackEventType : u32 { kSliceBegin = 1, kSliceEnd, kInstant };

/// Profiling.CpuMode.
u32 perfetto_cpu_mode(CpuMode mode) {
  switch (mode) {
    case CpuMode::kernel: return 1;
    case CpuMode::user: return 2;
    case CpuMode::hypervisor: return 3;
    case CpuMode::guest_kernel: return 4;
    case CpuMode::guest_user: return 5;
    default: return 0;
  }
}

void annotate_event(protozero::pbf_writer& event, const TimelineItem& item) {
  if (item.cpu != Cpu::any) {
    protozero::pbf_writer annotation(event, 4);
    annotation.add_string(10, "cpu");
    annotation.add_int64(4, raw(item.cpu));
  }
  if (!item.detail.empty()) {
    protozero::pbf_writer annotation(event, 4);
    annotation.add_string(10, "detail");
    annotation.add_string(6, item.detail.data(), item.detail.size());
  }
  if (item.stack == TimelineStack::none) return;
  // The stack, and its weight in flame graphs.
  event.add_uint64(56, raw(item.stack));
  event.add_double(57, static_cast<double>(item.nanos));
}

}  // namespace

struct PerfettoTrace::Tables {
  /// A process or a thread.
  struct OwnerTrack {
    u64 uuid = 0;
    std::string name;
    Timestamp named_at{};
    /// Whether the name has changed since the track was described.
    bool is_renamed = false;

    void rename(std::string_view later, Timestamp time) {
      if (later.empty() || time < named_at) return;
      is_renamed = is_renamed || name != later;
      name = later;
      named_at = time;
    }
  };

  /// Tracks of one name and parent are shown as one.
  struct LaneTracks {
    SliceLanes lanes;
    std::vector<u64> uuids;
  };

  explicit Tables(std::string& bytes) : descriptions(bytes, 1, "threads") {}

  /// A process has no tid.
  void describe(Pid pid, std::optional<Tid> tid, OwnerTrack& track) {
    if (track.uuid == 0) track.uuid = ++last_uuid;
    track.is_renamed = false;
    descriptions.add_packet({}, PacketField::track_descriptor, [&](protozero::pbf_writer& out) {
      out.add_uint64(1, track.uuid);
      protozero::pbf_writer owner(out, tid ? 4 : 3);
      owner.add_int32(1, raw(pid));
      if (tid) owner.add_int64(2, raw(*tid));
      if (!track.name.empty()) owner.add_string(tid ? 5 : 6, track.name);
    });
  }

  PerfettoSequence descriptions;
  /// By source.
  std::deque<PerfettoSequence> sequences;
  std::map<std::pair<Pid, std::optional<Tid>>, OwnerTrack> owners;
  absl::flat_hash_map<std::tuple<Pid, Tid, TimelineSource>, LaneTracks> tracks;
  u64 last_uuid = 0;
};

PerfettoTrace::PerfettoTrace(Sink sink)
    : sink_(std::move(sink)), tables_(std::make_unique<Tables>(bytes_)) {}

PerfettoTrace::~PerfettoTrace() = default;

TimelineSource PerfettoTrace::add_source(std::string_view name) {
  const auto index = static_cast<u32>(tables_->sequences.size());
  tables_->sequences.emplace_back(bytes_, index + 2, name);
  return TimelineSource{index};
}

TimelineStack PerfettoTrace::intern(TimelineSource source, const Profile& profile,
                                    const Stack& stack) {
  return TimelineStack{tables_->sequences[raw(source)].intern_stack(profile, stack)};
}

void PerfettoTrace::name_thread(Task task, Timestamp time, std::string_view thread,
                                std::string_view process) {
  for (const std::optional<Tid> tid : {std::optional<Tid>(), std::optional(task.tid)}) {
    Tables::OwnerTrack& track = tables_->owners[{task.pid, tid}];
    const bool is_by_main_thread = process.empty() && task.tid == main_thread(task.pid);
    track.rename(tid || is_by_main_thread ? thread : process, time);
    if (track.uuid == 0) tables_->describe(task.pid, tid, track);
  }
}

u64 PerfettoTrace::track_for(const TimelineItem& item) {
  Tables::LaneTracks& own = tables_->tracks[{item.task.pid, item.task.tid, item.source}];
  const size_t lane = item.kind == TimelineItem::Kind::slice
                          ? own.lanes.place(item.start, item.start + item.nanos)
                          : 0;
  if (lane == own.uuids.size()) {
    own.uuids.push_back(++tables_->last_uuid);
    tables_->descriptions.add_packet(
        {}, PacketField::track_descriptor, [&](protozero::pbf_writer& track) {
          track.add_uint64(1, own.uuids.back());
          track.add_string(2, tables_->sequences[raw(item.source)].name());
          track.add_uint64(5, tables_->owners.at({item.task.pid, item.task.tid}).uuid);
        });
  }
  return own.uuids[lane];
}

void PerfettoTrace::add_sample(const TimelineItem& item) {
  tables_->sequences[raw(item.source)].add_packet(
      item.start, PacketField::perf_sample, [&](protozero::pbf_writer& sample) {
        if (static_cast<u32>(raw(item.cpu)) < kMaxCpus) sample.add_int32(1, raw(item.cpu));
        sample.add_uint32(2, static_cast<u32>(raw(item.task.pid)));
        sample.add_uint32(3, static_cast<u32>(raw(item.task.tid)));
        sample.add_uint64(4, raw(item.stack));
        sample.add_uint32(5, perfetto_cpu_mode(item.mode));
      });
}

void PerfettoTrace::add_track_events(const TimelineItem& item) {
  PerfettoSequence& sequence = tables_->sequences[raw(item.source)];
  const bool is_slice = item.kind == TimelineItem::Kind::slice;
  const u64 track = track_for(item);
  const u64 name = sequence.intern_event_name(item.name);
  sequence.add_packet(item.start, PacketField::track_event, [&](protozero::pbf_writer& event) {
    event.add_uint32(9, is_slice ? kSliceBegin : kInstant);
    event.add_uint64(10, name);
    event.add_uint64(11, track);
    annotate_event(event, item);
  });
  if (!is_slice) return;
  sequence.add_packet(item.start + item.nanos, PacketField::track_event,
                      [&](protozero::pbf_writer& event) {
                        event.add_uint32(9, kSliceEnd);
                        event.add_uint64(11, track);
                      });
}

void PerfettoTrace::add(const TimelineItem& item) {
  if (!first_item_) first_item_ = {item.source, item.start};
  item.kind == TimelineItem::Kind::sample ? add_sample(item) : add_track_events(item);
  if (bytes_.size() < 64 * kKiB) return;
  sink_(bytes_);
  bytes_.clear();
}

void PerfettoTrace::finish(u64 lost_records) {
  for (auto& [ids, track] : tables_->owners) {
    if (track.is_renamed) tables_->describe(ids.first, ids.second, track);
  }
  if (lost_records > 0 && first_item_) {
    tables_->sequences[raw(first_item_->first)].add_packet(
        first_item_->second, PacketField::perf_sample,
        [&](protozero::pbf_writer& sample) { sample.add_uint64(17, lost_records); });
  }
  sink_(std::exchange(bytes_, {}));
}

}  // namespace reperf
