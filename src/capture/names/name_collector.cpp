#include "capture/names/name_collector.h"

#include <algorithm>

#include "capture/names/name_records.h"
#include "format/files/name_notes.h"
#include "format/files/writers/file_writer.h"

namespace reperf {
namespace {

/// Bounds the memory for records that wait to be inspected.
constexpr size_t kMostWaitingBatches = 65536;
/// How long samples wait for their names. It is less than the default time between flushes.
constexpr std::chrono::milliseconds kPatienceForNames{900};
/// A look at a process reads only /proc, and its result can follow the samples.
constexpr std::chrono::milliseconds kPatienceForGuests{100};
/// With thousands of JITs and brief rounds, looking at their files takes one part in this many of
/// the writer's time. Rounds that come faster than that leave it to a later one.
constexpr int kJitLookShare = 20;

}  // namespace

NameCollector::NameCollector(const EventList& events, KeepOptions options,
                             const CaptureOptions& capture)
    : events_(events),
      options_(options),
      clock_(events.front().attr),
      binaries_(options.cache),
      copied_text_(events.front().layout.trailer_size()),
      guests_(events, capture),
      command_lines_(events, std::bind_front(&GuestCollector::observe_arguments, &guests_)) {}

std::string NameCollector::notice(Bytes records) {
  guests_.observe_tasks(records);
  std::string wanted = select_name_records(records);
  if (options_.command_lines) command_lines_.observe(wanted);
  std::string corrections = copied_text_.corrections(wanted);
  wanted += corrections;
  for_each_record(wanted, ByteOrder::native, [&](const Record& record, size_t) {
    if (record.type == RecordType::mmap2 || record.type == RecordType::mmap) has_noticed_ = true;
  });
  if (wanted.empty() || inspecting_.backlog() > kMostWaitingBatches) return corrections;
  inspecting_.post([this, wanted = std::move(wanted), seen = Steady::now(),
                    wall = std::chrono::system_clock::now()] { inspect_all(wanted, seen, wall); });
  return corrections;
}

void NameCollector::inspect_all(Bytes records, Steady::time_point seen, WallTime wall) {
  const auto timed = sort_by_time(records, events_);
  if (timed.back().first != Timestamp{}) clock_.observe(timed.back().first, seen);
  for (const auto& [time, record] : timed) {
    try {
      // What existed at the start has no time.
      inspect(record, time, time != Timestamp{} ? clock_.to_wall(time) : wall);
    } catch (const std::exception&) {
      // A file that cannot be read costs only its own names.
    }
  }
}

void NameCollector::inspect(const Record& record, Timestamp time, WallTime wall) {
  if (options_.runtimes != nullptr) options_.runtimes->inspect(record);
  jits_.inspect(record);
  if (record.type != RecordType::mmap && record.type != RecordType::mmap2) return;
  const MmapRecord mmap = decode_mmap(record);
  if (options_.build_ids && mmap.path.starts_with('/') && !is_anonymous(mmap.path) &&
      !is_jitdump(mmap.path))
    binaries_.inspect(mmap, time, wall);
}

void NameCollector::write_pieces(RecordingWriter& writer, const std::string& name, Bytes contents) {
  // A stream has no end to list the pieces at.
  const bool lists_pieces = dynamic_cast<const FileWriter*>(&writer) != nullptr;
  ByteWriter out;
  for (const Section& piece : encode_file_pieces(out, name, contents)) {
    if (lists_pieces) pieces_[name].push_back({piece.offset + writer.size(), piece.size});
  }
  writer.append(out.bytes());
}

void NameCollector::write_guests(RecordingWriter& writer) {
  ByteWriter out;
  for (const GuestNote& note : guests_.take_news(kPatienceForGuests)) {
    encode_guest_notes(out, note);
    if (!note.vm.name.empty()) guest_names_[note.vm.pid] = note.vm.name;
  }
  if (out.size() > 0) writer.append(out.bytes());
  guests_.take_files(
      [&](const std::string& name, Bytes contents) { write_pieces(writer, name, contents); });
}

void NameCollector::write_found(RecordingWriter& writer, bool ends_file) {
  write_guests(writer);
  binaries_.copies().wait_for(kPatienceForNames);
  ByteWriter out;
  binaries_.take_news(out);
  if (identity_watcher_) identity_watcher_(out.bytes());
  if (out.size() > 0) writer.append(out.bytes());

  const Steady::time_point start = Steady::now();
  owes_jit_look_ = start < next_jit_look_ && !ends_file;
  if (owes_jit_look_) return;
  Steady::duration writing{};
  jits_.take_news({rounds_drained_, rounds_written_, ends_file},
                  [&](const std::string& name, Bytes items) {
                    const Steady::time_point before = Steady::now();
                    write_pieces(writer, name, items);
                    writing += Steady::now() - before;
                  });
  next_jit_look_ =
      start + std::min<Steady::duration>((Steady::now() - start - writing) * kJitLookShare,
                                         kPatienceForNames / 4);
}

void NameCollector::write_news(RecordingWriter& writer) {
  inspecting_.wait_for(kPatienceForNames);
  write_found(writer, false);
}

void NameCollector::complete(RecordingWriter& writer, Features& features) {
  inspecting_.wait();
  write_found(writer, true);
  binaries_.complete(features);
  if (!pieces_.empty()) {
    ByteWriter section;
    encode_attachment_pieces(section, std::exchange(pieces_, {}));
    features.verbatim[Feature::attachment_pieces] = section.bytes();
    features.add(Feature::attachment_pieces);
  }
  for (const auto& [pid, name] : std::exchange(guest_names_, {})) {
    features.guest_names.emplace_back(pid, name);
    features.add(Feature::guest_names);
  }
}

void NameCollector::start_file(Bytes state, Timestamp settled) {
  // Without times, a mapping that is still on its way to the file looks like an old one.
  binaries_.start_file(state, events_.timed() ? std::optional(settled) : std::nullopt, events_);
  jits_.start_file();
  guests_.start_file();
  next_jit_look_ = {};
}

std::string NameCollector::finish() {
  inspecting_.wait();
  binaries_.copies().wait();
  return binaries_.trouble();
}

}  // namespace reperf
