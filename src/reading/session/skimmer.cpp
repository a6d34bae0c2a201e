#include "reading/session/skimmer.h"

#include "base/formatted.h"
#include "format/files/decompression.h"
#include "format/files/metadata_records.h"
#include "format/files/name_notes.h"

namespace reperf {
namespace {

/// Marks LOST_SAMPLES for samples that a BPF filter dropped on purpose.
constexpr u16 kMiscFilteredByBpf = 1 << 15;
constexpr u64 kMostCorruptRecords = 10'000;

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

Skimmer::Skimmer(Recording& recording, RecordingIndex& index, Preloader& preloader, unsigned jobs,
                 S390GuestRule s390_guest_rule)
    : recording_(recording),
      index_(index),
      preloader_(preloader),
      jobs_(jobs),
      s390_guest_rule_(s390_guest_rule) {
  index_.counts.of_event.resize(recording.events.size());
  for (const RecordType type : recording.opening_records) index_.counts.add(type);
  find_vcpu_events();
}

void Skimmer::find_vcpu_events() {
  for (size_t index = of_vcpus_.size(); index < recording_.events.size(); ++index) {
    const RecordedEvent& event = recording_.events[EventIndex{static_cast<u32>(index)}];
    of_vcpus_.push_back(is_vcpu_tracepoint(event.name) ? 1 : 0);
  }
}

inline void Skimmer::note_vcpu(const RecordedEvent& event, const Record& record) {
  const Tid tid = event.layout.tid_of(record);
  if (std::exchange(noted_vcpus_[static_cast<u32>(tid) % noted_vcpus_.size()], tid) != tid)
    index_.history.binaries().guest_table().add_vcpu_thread(event.layout.pid_of(record), tid);
}

bool Skimmer::step(size_t segment_size, bool may_use_source) {
  if (ended_) return false;
  try {
    const Window window = recording_.source->peek();
    if (recording_.source->paused()) return false;
    segment_ = {.position = window.position};
    reads_once_ = reads_once_ || window.owner;
    const size_t used = skim_window(window, segment_size);
    if (window.owner) bytes_held_ += used;
    if (used > 0) {
      recording_.source->consume(used);
    } else if (!may_use_source) {
      return false;
    } else if (const auto record = first_record(window.bytes, recording_.header.order)) {
      skim_with_source(*record, window.position);
    } else {
      ended_ = !end_part(window);
    }
  } catch (const Malformed& error) {
    index_.corruption.report(segment_.position, error.what(), true);
    ended_ = true;
  }
  return !ended_;
}

size_t Skimmer::skim_window(const Window& window, size_t segment_size) {
  size_t offset = 0;
  Timestamp previous = latest_;
  // A report of a loss stays in one segment with the record that has brought it.
  std::optional<size_t> after_loss;
  while (const auto record = first_record(window.bytes.subspan(offset), recording_.header.order)) {
    if (const size_t plain = skim_plain_samples(
            window.bytes.subspan(offset),
            segment_size -
                std::min<u64>(segment_size, window.position + offset - segment_.position),
            previous)) {
      offset += plain;
      continue;
    }
    if (!record->from_kernel() && needs_source(*record)) break;
    const Position position = window.position + offset;
    const bool may_cut = offset != after_loss;
    if (may_cut && position - segment_.position >= segment_size) close_segment(window, position);
    std::optional<Timestamp> time;
    try {
      time = record->type == RecordType::sample ? note_sample(*record, position)
                                                : note_other(*record, position);
    } catch (const Malformed& error) {
      index_.corruption.report(position, record->type, error.what());
      // Each costs an exception, and a small compressed file can hold millions.
      if (++corrupt_records_ > kMostCorruptRecords) {
        close_segment(window, position);
        throw Malformed(formatted("more than {} records are corrupt", kMostCorruptRecords));
      }
    }
    offset += record->size();
    if (may_cut && record->type == RecordType::lost) after_loss = offset;
    if (!time) continue;
    // Time runs backwards where another CPU's records start. A cut there keeps segments brief.
    if (may_cut && *time < previous && position - segment_.position >= segment_size / 16 &&
        segment_.counters.empty())
      close_segment(window, position);
    segment_.earliest = std::min(segment_.earliest, *time);
    segment_.latest = std::max(segment_.latest, *time);
    latest_ = std::max(latest_, previous = *time);
  }
  close_segment(window, window.position + offset);
  return offset;
}

size_t Skimmer::skim_plain_samples(Bytes bytes, size_t room, Timestamp& previous) {
  if (index_.sample_switch || index_.stitcher) return 0;
  EventCounts* const counts = index_.counts.of_event.data();
  const u8* const of_vcpus = of_vcpus_.data();
  const char* const full = bytes.data() + std::min(room, bytes.size());
  Timestamp first = kEndOfTime.time;
  Timestamp last = previous;
  u64 samples = 0;
  const size_t size = recording_.events.for_each_plain_sample(
      bytes, recording_.header.order,
      [&](const Record& record, const RecordedEvent& event, Timestamp time) {
        if (record.bytes().data() >= full || is_guest(record.mode()) || time < last ||
            time == kEndOfTime.time)
          return false;
        first = std::min(first, time);
        last = time;
        ++counts[raw(event.index)].samples;
        if (of_vcpus[raw(event.index)] != 0) note_vcpu(event, record);
        ++samples;
        return true;
      });
  if (samples == 0) return 0;
  index_.counts.of_type[raw(RecordType::sample)] += samples;
  segment_.earliest = std::min(segment_.earliest, first);
  segment_.latest = std::max(segment_.latest, last);
  latest_ = std::max(latest_, previous = last);
  return size;
}

void Skimmer::close_segment(const Window& window, Position end) {
  Segment segment = std::exchange(segment_, {.position = end});
  segment.size = static_cast<u32>(end - segment.position);
  if (segment.size == 0) return;
  if (segment.earliest > segment.latest) segment.earliest = segment.latest = latest_;
  if (window.owner)
    segment.data = {window.owner, &window.bytes[segment.position - window.position]};
  segments_.push_back(std::move(segment));
}

bool Skimmer::needs_source(const Record& record) {
  if (is_compressed(record.type)) return !record.body.empty();
  return trailing_payload_size(record) > 0;
}

void Skimmer::skim_with_source(const Record& record, Position position) {
  if (is_compressed(record.type)) {
    if (std::exchange(decompressing_, true))
      throw Malformed("compressed data holds a compressed record");
    recording_.source = decompress(std::move(recording_.source), record.order, jobs_);
    return;
  }
  // The record becomes a segment of its own, since the next one does not follow it.
  const auto copy = std::make_shared<const std::string>(as_text(record.bytes()));
  const Record kept = Record::at(copy->data(), record.order);
  close_segment({*copy, position, copy}, position + kept.size());
  index_.counts.add(kept.type);
  RecordSource& source = *recording_.source;
  source.consume(kept.size());
  const u64 size = trailing_payload_size(kept);
  if (kept.type == RecordType::tracing_data) {
    note_tool_record(kept, position, take_payload(source, size));
    return;
  }
  const u64 skipped = s390_ ? translate_s390(kept, size) : source.consume(size);
  if (!s390_) index_.counts.hardware_trace_bytes += skipped;
  if (skipped < size) index_.counts.partial_bytes += kept.size() + skipped;
}

u64 Skimmer::translate_s390(const Record& record, u64 size) {
  // Its size, offset, reference, buffer and thread come first.
  ByteCursor in = record.cursor();
  in.skip(32);
  const auto cpu = in.read<Cpu>();
  RecordSource& source = *recording_.source;
  u64 done = 0;
  for (bool more = true; more && done < size;) {
    const Position position = source.peek().position;
    const std::string block = take_bytes(source, std::min<u64>(kS390BlockSize, size - done));
    done += block.size();
    // Less than a block is padding, or all that a cut has left.
    more = block.size() == kS390BlockSize;
    ByteWriter out(record.order);
    try {
      if (more) s390_->translate(block, cpu, out);
    } catch (const Malformed& error) {
      index_.corruption.report(position, error.what());
    }
    const auto records = std::make_shared<const std::string>(out.bytes());
    segment_ = {.position = position};
    skim_window({*records, position, records}, records->size() + 1);
  }
  return done;
}

bool Skimmer::end_part(const Window& window) {
  const Damage& damage = recording_.damage;
  const bool impossible_size =
      window.bytes.size() >= kRecordHeaderSize &&
      Record::size_at(window.bytes.data(), recording_.header.order) < kRecordHeaderSize;
  // A crash can leave zeros where the data never reached the disk.
  const bool never_written = damage.unfinished && impossible_size &&
                             load<u64>(window.bytes.data(), ByteOrder::native) == 0;
  const bool may_end_early = damage.unfinished || damage.missing_bytes > 0 ||
                             recording_.header.piped ||
                             recording_.header.features[raw(Feature::directory_format)];
  const auto report = [&](std::string_view cause) {
    window.bytes.size() >= sizeof(RecordType)
        ? index_.corruption.report(window.position,
                                   load<RecordType>(window.bytes.data(), recording_.header.order),
                                   cause, true)
        : index_.corruption.report(window.position, cause, true);
  };
  if (impossible_size && !never_written) {
    report("the record has an impossible size");
  } else if (may_end_early || decompressing_) {
    index_.counts.partial_bytes += window.bytes.size();
  } else if (!window.bytes.empty()) {
    report("the record reaches beyond the end of the data");
  }
  return recording_.source->next_part();
}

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
    note_vcpu(*event, record);
    index_.history.binaries().note_guest(
        event->layout.pid_of(record), record.mode(), event->layout.ip_of(record),
        ordering_time(recording_.events, event->layout.time_of(record)));
  } else if (of_vcpus_[raw(event->index)] != 0) {
    note_vcpu(*event, record);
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
    segment_.counters.emplace(key, before);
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
    if (record.cursor().read<u32>() == kS390AuxKind) s390_.emplace(recording_, s390_guest_rule_);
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
  preload(index_.history.add(record, moment));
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

void Skimmer::preload(const Binary* binary) {
  if (binary == nullptr || raw(binary->id()) < binaries_offered_) return;
  binaries_offered_ = raw(binary->id()) + 1;
  // perf lists build ids only for binaries with samples, which makes them the ones worth loading.
  if (!binary->identity().build_id.empty()) preloader_.offer(*binary);
}

RecordTime Skimmer::complete_until() const {
  return ended_ || !recording_.events.timed() ? kEndOfTime : complete_until_;
}

RecordTime Skimmer::horizon() const {
  if (complete_until() == kEndOfTime) return kEndOfTime;
  const auto waiting = index_.deferred_chains.earliest_waiting();
  return waiting ? std::min(complete_until_, RecordTime{*waiting}) : complete_until_;
}

}  // namespace reperf
