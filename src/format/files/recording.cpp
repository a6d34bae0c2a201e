#include "format/files/recording.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "format/files/file_sections.h"
#include "format/files/metadata_records.h"
#include "format/files/name_notes.h"
#include "format/files/sources/buffered_source.h"
#include "format/files/sources/decompression.h"
#include "format/files/sources/file_source.h"
#include "format/files/sources/spool.h"

namespace reperf {
namespace {

constexpr size_t kMaxDirectoryFiles = 65536;

FileHeader decode_start(Bytes start, const std::string& name) {
  if (const auto header = decode_file_header(start)) return *header;
  throw Error(formatted("'{}' is not a recording: {}", name,
                        start.empty() ? "it is empty" : "it does not start as perf.data files do"),
              "Name a file written by 'reperf record' or 'perf record' with -i FILE.");
}

/// A piped recording describes itself in its first records.
void read_opening_records(Recording& recording) {
  RecordSource& source = *recording.source;
  const ByteOrder order = recording.header.order;
  while (true) {
    const Window window = source.peek();
    const auto record = first_record(window.bytes, order);
    if (!record || !is_metadata(record->type) || is_name_note(*record)) break;
    const std::string copy(as_text(record->bytes()));
    const Record kept = Record::at(copy.data(), order);
    source.consume(kept.size());
    try {
      absorb_metadata(kept, take_payload(source, trailing_payload_size(kept)), recording);
    } catch (const Malformed& error) {
      throw Malformed(formatted("at {}, {}", source.describe(window.position), error.what()));
    }
    recording.opening_records.push_back(kept.type);
  }
  if (recording.events.empty()) throw Malformed("it describes no event");
}

/// Returns the section with the records.
Section read_header(int fd, Recording& recording) {
  const u64 size = file_status(fd).st_size;
  std::array<char, FileHeader::kSize> start{};
  recording.header =
      decode_start(Bytes(start).first(read_at(fd, FileOffset{0}, start)), recording.name);
  if (recording.header.piped)
    return {FileOffset{FileHeader::kPipeSize}, size - FileHeader::kPipeSize};
  return read_file_sections(fd, size, recording);
}

void read_stream(UniqueFd fd, Recording& recording) {
  std::vector<char> buffer(FileHeader::kPipeSize);
  size_t got = 0;
  for (size_t step = 1; got < buffer.size() && step > 0; got += step)
    step = read_some(fd.get(), std::span(buffer).subspan(got));
  const Bytes start = Bytes(buffer).first(got);
  if (!starts_file_format(start)) {
    recording.header = decode_start(start, recording.name);
    recording.source = std::make_unique<PipeSource>(std::move(fd), recording.header.order,
                                                    Position{FileHeader::kPipeSize});
    return;
  }
  // A file that was sent through a pipe has its features at the end.
  Spool spool;
  spool.append(start);
  spool.append_rest(fd.get());
  UniqueFd copy = spool.take();
  const Section data = read_header(copy.get(), recording);
  recording.source = std::make_unique<FileSource>(std::move(copy), data);
}

/// The files of a directory have no marks that would let us finish with their start early, so a
/// compressed one is expanded to disk.
FileSource::Part expand_to_disk(FileSource::Part part, ByteOrder order) {
  Spool spool;
  const auto source =
      decompress(std::make_unique<FileSource>(std::move(part.fd), part.data), order);
  try {
    for (Bytes bytes; !(bytes = source->peek().bytes).empty(); source->consume(bytes.size()))
      spool.append(bytes);
  } catch (const Malformed& error) {
    throw Malformed(formatted("in {}, {}", part.name, error.what()));
  }
  UniqueFd fd = spool.take();
  const Section all{FileOffset{0}, static_cast<u64>(file_status(fd.get()).st_size)};
  return {std::move(fd), all, part.name + ", decompressed"};
}

UniqueFd open_input(const std::string& path, ForeignOwner foreign_owner) {
  struct stat status {};
  const bool is_fifo = ::stat(path.c_str(), &status) == 0 && S_ISFIFO(status.st_mode);
  UniqueFd fd =
      is_fifo ? UniqueFd(::open(path.c_str(), O_RDONLY | O_CLOEXEC)) : open_regular_file(path);
  if (!fd) {
    const int error = errno;
    std::string fix = "Name a recording with -i FILE.";
    if (error == ENOENT)
      fix = "Make one with 'reperf record COMMAND', or name another with -i FILE.";
    if (error == EACCES)
      fix = "Recordings are private to their owner: use sudo, or have it chown'ed to you.";
    if (error == EINVAL) throw Error(formatted("'{}' is not a regular file", printable(path)), fix);
    throw system_error(formatted("cannot open '{}'", printable(path)), error, fix);
  }
  const uid_t owner = file_status(fd.get()).st_uid;
  if (foreign_owner == ForeignOwner::refuse && owner != 0 && owner != ::geteuid()) {
    throw Error(formatted("'{}' belongs to another user (uid {})", printable(path), owner),
                "Add -f to read it anyway.");
  }
  return fd;
}

void read_directory(const std::string& path, ForeignOwner foreign_owner, Recording& recording) {
  std::vector<std::string> names = list_directory(path);
  if (std::find(names.begin(), names.end(), "data") == names.end()) {
    throw Error(
        formatted("'{}' is a directory, and not one that perf recorded into", recording.name),
        "Name a recording with -i FILE.");
  }
  std::erase_if(names, [](const std::string& name) {
    return !name.starts_with("data.") || !parse_integer<u32>(name.substr(name.find('.') + 1));
  });
  if (names.size() > kMaxDirectoryFiles)
    throw Malformed(formatted("it has more than {} files", kMaxDirectoryFiles));

  std::vector<FileSource::Part> parts;
  UniqueFd main = open_input(path + "/data", foreign_owner);
  recording.modified = file_status(main.get()).st_mtim;
  const Section data = read_header(main.get(), recording);
  parts.push_back({std::move(main), data, "data"});
  for (const std::string& name : names) {
    UniqueFd fd = open_input(formatted("{}/{}", path, name), foreign_owner);
    const Section all{FileOffset{0}, static_cast<u64>(file_status(fd.get()).st_size)};
    if (all.size > 0) parts.push_back({std::move(fd), all, name});
  }
  if (parts.size() > 1 && recording.header.features[raw(Feature::compressed)]) {
    for (FileSource::Part& part : parts)
      part = expand_to_disk(std::move(part), recording.header.order);
  }
  recording.source = std::make_unique<FileSource>(std::move(parts));
}

template <class Read>
Recording describe(const std::string& name, Read read) {
  Recording recording{.name = printable(name)};
  ::clock_gettime(CLOCK_REALTIME, &recording.modified);
  try {
    read(recording);
    if (recording.header.piped) read_opening_records(recording);
  } catch (const Malformed& error) {
    throw Error(formatted("cannot read '{}': {}", recording.name, error.what()),
                "The file is damaged. Copy it again from where it was made, or record anew.");
  }
  name_tracepoints(recording);
  return recording;
}

}  // namespace

void Recording::add_feature(Feature feature, Bytes section) {
  if (feature_name(feature).empty()) {
    ++unknown_features;
    return;
  }
  try {
    decode_feature(feature, ByteCursor(section, header.order), features, events);
  } catch (const Malformed&) {
    if (std::find(damage.lost_features.begin(), damage.lost_features.end(), feature) ==
        damage.lost_features.end())
      damage.lost_features.push_back(feature);
  }
}

std::vector<EventSpan> event_groups(const Recording& recording) {
  std::map<EventIndex, const EventGroup*> by_leader;
  for (const EventGroup& group : recording.features.groups) by_leader.emplace(group.leader, &group);
  const auto total = static_cast<u32>(recording.events.size());
  std::vector<EventSpan> spans;
  for (u32 first = 0; first < total; first += spans.back().count) {
    EventSpan& span = spans.emplace_back(EventSpan{EventIndex{first}});
    const auto group = by_leader.find(span.first);
    if (group == by_leader.end() || group->second->members < 2) continue;
    span.count = std::min(group->second->members, total - first);
    span.group_name = printable(group->second->name);
  }
  return spans;
}

UniqueFd spool_standard_input() {
  Spool spool;
  spool.append_rest(STDIN_FILENO);
  return spool.take();
}

Recording open_recording(UniqueFd fd, const std::string& name) {
  return describe(name, [&](Recording& recording) {
    const struct stat status = file_status(fd.get());
    if (!S_ISREG(status.st_mode)) {
      read_stream(std::move(fd), recording);
      return;
    }
    recording.modified = status.st_mtim;
    const Section data = read_header(fd.get(), recording);
    recording.source = std::make_unique<FileSource>(std::move(fd), data);
  });
}

Recording open_recording(const std::string& path, ForeignOwner foreign_owner) {
  if (path == "-") {
    UniqueFd input(::isatty(STDIN_FILENO) != 0 ? -1 : ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
    if (!input)
      throw Error("no recording is on standard input",
                  "Pipe one in, as in 'perf record -o - COMMAND | reperf report -i -'.");
    return open_recording(std::move(input), path);
  }
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode))
    return open_recording(open_input(path, foreign_owner), path);
  return describe(path,
                  [&](Recording& recording) { read_directory(path, foreign_owner, recording); });
}

}  // namespace reperf
