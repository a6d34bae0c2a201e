// What the Skimmer takes from single records, by their kind.
#include "format/files/metadata_records.h"
#include "format/files/name_notes.h"
#include "reading/session/skim/skimmer.h"

namespace reperf {
namespace {

/// Marks LOST_SAMPLES for samples that a BPF filter dropped on purpose.
constexpr u16 kMiscFilteredByBpf = 1 << 15;

/// A finished file lists its pieces in a feature, so its attachments are whole from the start.
void absorb_name_note(const NameNote& note, const Recording& recording, BinaryCatalog& binaries) {
  if (const auto* mapped = std::get_if<MappedFile>(&note)) {
    binaries.add_mapped_file(*mapped);
  } else if (const auto* guest = std::get_if<GuestNote>(&note)) {
    binaries.guest_table().add(*guest);
  } else if (const auto* piece = std::get_if<FilePiece>(&note)) {
    if (binaries.guest_table().add_piece(*piece)) return;
    if (!recording.attachments || !recording.attachments->contains(std::string(piece->name)))
      binaries.add_file_piece(*piece);
  }
}

}  // namespace

std::optional<Timestamp> Skimmer::note_sample(const Record& record, Position position) {
  index_.counts.add(RecordType::sample);
  const RecordedEvent* event = recording_.events.of_sample(record);
  if (event == nullptr) [[unlikely]] {
    ++index_.counts.stray_samples;
    return std::nullopt;
  }
  if (record.body.size() < event->layout.head_size()) [[unlikely]] {
    throw_too_short(event->layout.head_size(), record.body.size());
  }
  if (has_stateful_tail(event->attr)) [[unlikely]] {
    note_sample_tail(*event, record);
  }
  if (is_guest_sample(record.mode(), event->attr)) [[unlikely]] {
    ++index_.counts.guest_samples;
    note_vcpu({event->layout.pid_of(record), event->layout.tid_of(record)});
    index_.history.binaries().note_guest(
        event->layout.pid_of(record), record.mode(), event->layout.ip_of(record),
        ordering_time(recording_.events, event->layout.time_of(record)));
  } else if (of_vcpus_[raw(event->index)] != 0) {
    note_vcpu({event->layout.pid_of(record), event->layout.tid_of(record)});
  }
  if (!carries_counters(event->attr)) ++index_.counts.of_event[raw(event->index)].samples;
  const RecordTime moment{ordering_time(recording_.events, event->layout.time_of(record)),
                          position};
  if (index_.sample_switch) index_.sample_switch->note(*event, moment);
  if (index_.stitcher) index_.stitcher->note(*event, record, moment);
  return moment.time;
}

void Skimmer::note_sample_tail(const RecordedEvent& event, const Record& record) {
  Sample sample;
  event.layout.decode_head(record, sample);
  event.layout.decode_tail(record, sample);
  if (sample.deferral_cookie)
    index_.deferred_chains.note_sample(sample.tid, *sample.deferral_cookie, sample.time);
  if (!carries_counters(event.attr)) return;
  // With the totals at its start, a worker can find a segment's growth without the segments before.
  for_each_counter(event, record, [&](CounterKey key, u64 total) {
    const RecordedEvent* member = recording_.events.find(key.first);
    if (member == nullptr) return;
    const u64 before = std::exchange(counters_[key], total);
    if (!segment_.counters) segment_.counters = std::make_unique<CounterReadings>();
    segment_.counters->emplace(key, before);
    if (total > before) ++index_.counts.of_event[raw(member->index)].samples;
  });
}

std::optional<Timestamp> Skimmer::note_other(const Record& record, Position position) {
  index_.counts.add(record.type);
  if (!record.from_kernel()) note_tool_record(record, position, {});
  if (!record.from_kernel() || record_type_name(record.type).empty()) return std::nullopt;
  const Stamp stamp = recording_.events.stamp_of(record);
  const RecordTime moment{ordering_time(recording_.events, stamp.time), position};
  note_state(record, stamp, moment);
  return moment.time;
}

void Skimmer::note_tool_record(const Record& record, Position position, Bytes payload) {
  if (record.type == RecordType::finished_round) {
    // A marker is no barrier: the next round may still hold records from before it, but none from
    // before the marker that precedes it.
    complete_until_ = {std::exchange(latest_at_marker_, latest_), position};
    index_.deferred_chains.settle(complete_until_);
    if (reads_once_) index_.history.binaries().judge_guests(complete_until_);
  } else if (record.type == RecordType::auxtrace_info) {
    if (record.cursor().read<u32>() == kS390AuxKind)
      s390_.emplace(recording_, options_.s390_guest_rule);
  } else if (record.type == RecordType::id_index) {
    add_guest_origins(record, index_.guest_origins);
  } else if (record.type == RecordType::build_id) {
    // A finished file says the same again in its table.
    const BuildIdEntry entry = decode_build_id_entry(record);
    if (index_.history.binaries().add_build_id(entry)) recording_.features.add_build_id(entry);
  } else if (record.type == RecordType::event_type) {
    absorb_name_note(decode_name_note(record), recording_, index_.history.binaries());
    index_.history.add(record, {});
  } else if (is_metadata(record.type)) {
    absorb_metadata(record, payload, recording_);
    index_.counts.of_event.resize(recording_.events.size());
    find_vcpu_events();
  }
}

void Skimmer::note_state(const Record& record, const Stamp& stamp, RecordTime moment) {
  index_.history.add(record, moment);
  switch (record.type) {
    case RecordType::comm: {
      const CommRecord comm = decode_comm(record);
      if (s390_) s390_->note_thread(comm.pid, comm.tid);
      // perf's recordings of a host show its VMs in no other way.
      if (comm.name.ends_with("/KVM") || comm.name.starts_with("fc_vcpu "))
        index_.history.binaries().guest_table().add_vcpu_thread(comm.pid, comm.tid);
      break;
    }
    case RecordType::fork:
      if (s390_) s390_->note_thread(decode_task(record).pid, decode_task(record).tid);
      break;
    case RecordType::lost: index_.counts.lost_in_buffers += decode_lost_count(record); break;
    case RecordType::lost_samples: note_lost_samples(record, stamp); break;
    case RecordType::callchain_deferred:
      index_.deferred_chains.add(stamp.tid, decode_deferred_callchain(record), moment);
      break;
    default: break;
  }
}

void Skimmer::note_lost_samples(const Record& record, const Stamp& stamp) {
  if ((record.misc & kMiscFilteredByBpf) != 0) return;
  RecordCounts& counts = index_.counts;
  const RecordedEvent& event = recording_.events.of_trailer(record);
  const u64 lost = decode_lost_count(record);
  counts.of_event[raw(event.index)].lost_samples += lost;
  // Only the kernel stamps a time; the totals that a recorder reads at its end have none.
  const bool final_total =
      stamp.time == Timestamp{} && (event.attr.read_format & PERF_FORMAT_LOST) != 0;
  (final_total ? counts.lost_by_final_count : counts.lost_in_hardware) += lost;
}

}  // namespace reperf
