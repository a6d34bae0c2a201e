#include "analysis/skimmer.h"

#include "base/formatted.h"

namespace reperf {

Error corruption_error(const Recording& recording, Position position, std::string_view cause) {
  return Error(formatted("'{}' is corrupt at {}: {}", recording.name,
                         recording.source->describe(position), cause),
               "Copy it again from where it was made, or record anew.");
}

bool Skimmer::step(size_t segment_size) {
  const Window window = recording_.source->peek();
  if (window.bytes.empty()) return false;
  counts_.of_event.resize(recording_.events.size());

  Segment segment{.position = window.position};
  Timestamp previous{};
  const size_t used = for_each_record(
      window.bytes, recording_.header.order, [&](const Record& record, size_t offset) {
        const Position position = window.position + offset;
        std::optional<Timestamp> time;
        try {
          time = record.type == RecordType::sample ? note_sample(record)
                                                   : note_other(record, position);
        } catch (const Malformed& error) {
          throw corruption_error(recording_, position, error.what());
        }
        if (time) {
          // Time runs backwards where another CPU's records start. A cut there keeps segments
          // brief.
          if (segment.size >= (*time < previous ? segment_size / 16 : segment_size)) {
            keep(segment, window);
            segment = {.position = position};
          }
          segment.earliest = std::min(segment.earliest, *time);
          segment.latest = std::max(segment.latest, *time);
          previous = *time;
        }
        segment.size += static_cast<u32>(record.size());
      });
  if (used == 0)
    throw corruption_error(recording_, window.position, "a record has an impossible size");
  keep(segment, window);
  recording_.source->consume(used);
  bytes_skimmed_ += used;
  return true;
}

void Skimmer::keep(const Segment& segment, const Window& window) {
  if (segment.earliest > segment.latest) return;
  Segment& kept = segments_.emplace_back(segment);
  if (window.owner)
    kept.data = {window.owner, &window.bytes[raw(segment.position) - raw(window.position)]};
}

std::optional<Timestamp> Skimmer::note_sample(const Record& record) {
  ++counts_.of_type[raw(RecordType::sample)];
  const RecordedEvent* event = recording_.events.of_sample(record);
  if (event == nullptr) [[unlikely]] {
    ++counts_.stray_samples;
    return std::nullopt;
  }
  if (record.body.size() < event->layout.head_size()) [[unlikely]] {
    throw_too_short(event->layout.head_size(), record.body.size());
  }
  ++counts_.of_event[raw(event->index)].samples;
  return ordering_time(recording_.events, event->layout.time_of(record));
}

std::optional<Timestamp> Skimmer::note_other(const Record& record, Position position) {
  const bool known = !record_type_name(record.type).empty();
  ++counts_.of_type[known ? raw(record.type) : 0];
  if (!known || !record.from_kernel()) return std::nullopt;
  const Stamp stamp = recording_.events.stamp_of(record);
  const Moment moment{ordering_time(recording_.events, stamp.time), position};
  note_state(record, stamp, moment);
  return moment.time;
}

void Skimmer::note_state(const Record& record, const Stamp& stamp, Moment moment) {
  switch (record.type) {
    case RecordType::mmap:
    case RecordType::mmap2: note_mapping(binaries_.describe(decode_mmap(record), moment)); break;
    case RecordType::ksymbol:
      note_mapping(binaries_.describe(decode_ksymbol(record), moment));
      break;
    case RecordType::comm: {
      const CommRecord comm = decode_comm(record);
      changes_.push_back({moment, NameChange{comm.pid, comm.tid, timeline_.intern(comm.name)}});
      break;
    }
    case RecordType::fork: changes_.push_back({moment, decode_task(record)}); break;
    case RecordType::lost: counts_.lost_in_buffers += decode_lost_count(record); break;
    case RecordType::lost_samples: {
      const u64 lost = decode_lost_count(record);
      counts_.of_event[raw(recording_.events.of_trailer(record).index)].lost_samples += lost;
      // Only the kernel stamps a time; the recorder's closing totals have none.
      (stamp.time == Timestamp{} ? counts_.lost_by_final_count : counts_.lost_in_hardware) += lost;
      break;
    }
    default: break;
  }
}

void Skimmer::note_mapping(const MapChange& change) {
  if (change.region.start == change.region.end) return;
  changes_.push_back({change.region.mapped, change});
  const Binary* binary = change.region.binary;
  if (binary == nullptr || raw(binary->id()) < binaries_offered_) return;
  binaries_offered_ = raw(binary->id()) + 1;
  // perf lists build ids only for binaries with samples, which makes them the ones worth loading.
  if (!binary->identity().build_id.empty()) preloader_.offer(*binary);
}

Moment Skimmer::settle() {
  std::sort(changes_.begin(), changes_.end(),
            [](const StateChange& a, const StateChange& b) { return a.moment < b.moment; });
  for (const StateChange& change : changes_) timeline_.apply(change);
  changes_ = {};
  return kEndOfTime;
}

}  // namespace reperf
