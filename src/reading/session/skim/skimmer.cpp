#include "reading/session/skim/skimmer.h"

#include <atomic>

#include "base/strings/formatted.h"
#include "base/threads/parallel.h"
#include "format/files/metadata_records.h"
#include "format/files/sources/decompression.h"

namespace reperf {
namespace {

constexpr u64 kMostCorruptRecords = 10'000;

/// Whether a record may add to the events or change them.
bool describes_events(RecordType type) {
  return type == RecordType::auxtrace_info ||
         (is_metadata(type) && type != RecordType::build_id && type != RecordType::event_type);
}

}  // namespace

Skimmer::Skimmer(Recording& recording, RecordingIndex& index, const RecordAccess& access,
                 Options options)
    : recording_(recording), index_(index), access_(access), options_(options) {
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

void Skimmer::note_vcpu(Task vcpu) {
  Tid& noted = noted_vcpus_[static_cast<u32>(vcpu.tid) % noted_vcpus_.size()];
  if (std::exchange(noted, vcpu.tid) != vcpu.tid)
    index_.history.binaries().guest_table().add_vcpu_thread(vcpu.pid, vcpu.tid);
}

bool Skimmer::step(size_t segment_size, const std::function<void()>& on_progress) {
  if (ended_) return false;
  segment_size_ = segment_size;
  try {
    if (windows_before_pieces_ > 0 || recording_.source->ahead().size < 2 * options_.piece_size ||
        hears_every_sample()) {
      windows_before_pieces_ -= std::min<u64>(windows_before_pieces_, 1);
      skim_next_window();
      return !ended_ && !recording_.source->paused();
    }
    // Where hardware trace stops them every time, starting the workers is a waste.
    const bool has_paid = skim_in_pieces(on_progress) >= options_.piece_size;
    windows_before_pieces_ = windows_after_failure_ = has_paid ? 1 : 2 * windows_after_failure_;
  } catch (const Malformed& error) {
    access_.check();
    index_.corruption.report(segment_.position, error.what(), true);
    ended_ = true;
  }
  return !ended_;
}

void Skimmer::skim_next_window() {
  const Window window = recording_.source->peek();
  if (recording_.source->paused()) return;
  reads_once_ = reads_once_ || window.owner;
  const size_t used = skim_window(window, nullptr);
  if (window.owner) bytes_held_ += used;
  if (used > 0) {
    recording_.source->consume(used);
  } else if (const auto record = first_record(window.bytes, recording_.header.order)) {
    skim_with_source(*record, window.position);
  } else {
    ended_ = !end_part(window);
  }
}

u64 Skimmer::skim_in_pieces(const std::function<void()>& on_progress) {
  struct Worker {
    SampleRuns runs;
    std::vector<char> buffer;
    Bytes bytes;
  };
  RecordSource& source = *recording_.source;
  const RecordSource::Ahead all = source.ahead();
  const size_t size = options_.piece_size;
  // Each costs a little even after a stop.
  const size_t pieces = std::min<size_t>((all.size + size - 1) / size, size_t{128} * options_.jobs);
  // A piece's last record may reach beyond it, and if that is a loss, the next one goes with it.
  const auto reach_of = [&](size_t piece) {
    return std::min<u64>(size + 2 * kMaxRecordSize, all.size - piece * size);
  };
  for (size_t piece = 0; piece < pieces; ++piece)
    access_.hold(all.position + piece * size, reach_of(piece));
  // Room that stays unused costs nothing, and growing would hold up all workers.
  if (segments_.capacity() < segments_.size() + all.size / segment_size_)
    segments_.reserve(segments_.size() + 2 * (all.size / segment_size_));
  std::vector<Worker> workers(options_.jobs);
  std::atomic<bool> goes_on = true;
  const auto prepare = [&](size_t piece, unsigned number) {
    if (!goes_on) return;
    Worker& own = workers[number];
    if (!access_.is_mapped()) own.buffer.resize(reach_of(piece));
    own.bytes = access_.read(all.position + piece * size, reach_of(piece), own.buffer.data());
    own.runs.reset(recording_.events, recording_.header.order, of_vcpus_);
    own.runs.add_piece(own.bytes, std::min(size, own.bytes.size()), segment_size_);
  };
  const auto take = [&](size_t piece, unsigned number) {
    const Position next = source.ahead().position;
    if (const u64 done = next - (all.position + piece * size); goes_on && done < size) {
      const Piece prepared{workers[number].runs, size - done};
      const size_t used = skim_window({workers[number].bytes.subspan(done), next}, &prepared);
      source.consume(used);
      goes_on = used >= prepared.size;
      on_progress();
    }
  };
  // A piece is released while the next is prepared, since that takes longer than a turn.
  std::vector<std::optional<size_t>> held(options_.jobs);
  const auto release = [&](std::optional<size_t> piece) {
    if (piece) access_.release(all.position + *piece * size, reach_of(*piece));
  };
  parallel_pipeline(
      pieces, options_.jobs,
      [&](size_t piece, unsigned number) {
        release(std::exchange(held[number], piece));
        prepare(piece, number);
      },
      take);
  std::ranges::for_each(held, release);
  access_.check();
  return source.ahead().position - all.position;
}

std::pair<const SampleRun*, const SampleRuns*> Skimmer::run_at(
    Bytes bytes, const Piece* piece, std::span<const SampleRun>& prepared) {
  while (!prepared.empty() && prepared[0].start < bytes.data()) prepared = prepared.subspan(1);
  if (!prepared.empty() && prepared[0].start == bytes.data())
    return {prepared.data(), &piece->runs};
  if (load<RecordType>(bytes.data(), ByteOrder::native) != RecordType::sample ||
      hears_every_sample())
    return {};
  // After a wrong guess, this leads to the first run that the worker had right.
  const size_t room = prepared.empty() ? segment_size_ : prepared[0].start - bytes.data();
  own_runs_.reset(recording_.events, recording_.header.order, of_vcpus_);
  return {own_runs_.add_run(bytes, std::min(room, segment_size_)), &own_runs_};
}

size_t Skimmer::skim_window(const Window& window, const Piece* piece) {
  segment_ = {.position = window.position};
  std::span<const SampleRun> prepared;
  if (piece != nullptr) prepared = piece->runs.all();
  const size_t end = piece != nullptr ? piece->size : window.bytes.size();
  size_t offset = 0;
  // A report of a loss stays in one segment with the record that has brought it.
  bool follows_loss = false;
  while ((offset < end || follows_loss) && window.bytes.size() - offset >= kRecordHeaderSize) {
    const Bytes rest = window.bytes.subspan(offset);
    const Position position = window.position + offset;
    const bool may_cut = !std::exchange(follows_loss, false);
    if (const auto [run, list] = run_at(rest, piece, prepared); run != nullptr) {
      if (may_cut && is_time_to_cut(position, run->size, run->first))
        close_segment(window, position);
      note_run(*run, *list);
      offset += run->size;
      continue;
    }
    const auto record = first_record(rest, recording_.header.order);
    if (!record ||
        (!record->from_kernel() &&
         (needs_source(*record) || (piece != nullptr && describes_events(record->type)))))
      break;
    if (may_cut && is_time_to_cut(position, record->size(), std::nullopt))
      close_segment(window, position);
    const std::optional<Timestamp> time = note_record(*record, window, position);
    offset += record->size();
    follows_loss = may_cut && record->type == RecordType::lost;
    if (!time) continue;
    if (may_cut && !segment_.counters && is_time_to_cut(position, 0, time))
      close_segment(window, position);
    note_times(*time, *time);
  }
  close_segment(window, window.position + offset);
  return offset;
}

bool Skimmer::is_time_to_cut(Position position, size_t size, std::optional<Timestamp> time) const {
  // Time runs backwards where another CPU's records start. A cut there keeps segments brief.
  const u64 so_far = position - segment_.position;
  return so_far >= segment_size_ / 16 &&
         (so_far + size > segment_size_ || (time && *time < previous_));
}

void Skimmer::note_times(Timestamp first, Timestamp last) {
  segment_.is_in_order = segment_.is_in_order && first >= segment_.latest;
  segment_.earliest = std::min(segment_.earliest, first);
  segment_.latest = std::max(segment_.latest, last);
  latest_ = std::max(latest_, previous_ = last);
}

void Skimmer::note_run(const SampleRun& run, const SampleRuns& list) {
  index_.counts.of_type[raw(RecordType::sample)] += run.samples;
  for (const auto& [event, samples] : list.counts_in(run))
    index_.counts.of_event[raw(event)].samples += samples;
  for (const Task& vcpu : list.vcpus_in(run)) note_vcpu(vcpu);
  note_times(run.first, run.last);
}

std::optional<Timestamp> Skimmer::note_record(const Record& record, const Window& window,
                                              Position position) try {
  return record.type == RecordType::sample ? note_sample(record, position)
                                           : note_other(record, position);
} catch (const Malformed& error) {
  index_.corruption.report(position, record.type, error.what());
  // Each costs an exception, and a small compressed file can hold millions.
  if (++corrupt_records_ <= kMostCorruptRecords) return std::nullopt;
  close_segment(window, position);
  throw Malformed(formatted("more than {} records are corrupt", kMostCorruptRecords));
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
    recording_.source = decompress(std::move(recording_.source), record.order, options_.jobs);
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
    // Its records have no positions of their own, so they stay in one segment.
    const size_t usual_size = std::exchange(segment_size_, 32 * records->size() + 1);
    skim_window({*records, position, records}, nullptr);
    segment_size_ = usual_size;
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

RecordTime Skimmer::complete_until() const {
  return ended_ || !recording_.events.timed() ? kEndOfTime : complete_until_;
}

RecordTime Skimmer::horizon() const {
  if (complete_until() == kEndOfTime) return kEndOfTime;
  const auto waiting = index_.deferred_chains.earliest_waiting();
  return waiting ? std::min(complete_until_, RecordTime{*waiting}) : complete_until_;
}

}  // namespace reperf
