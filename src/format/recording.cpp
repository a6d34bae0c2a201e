#include "format/recording.h"

#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/formatted.h"
#include "format/file_source.h"

namespace reperf {
namespace {

constexpr u64 kMaxAttrEntrySize = 4096 + Section::kEncodedSize;
constexpr u64 kMaxSectionSize = 256 * kMiB;

/// Reads the parts of a file that its header points to.
class SectionReader {
 public:
  SectionReader(int fd, u64 file_size) : fd_(fd), file_size_(file_size) {}

  [[nodiscard]] std::string read(Section section, std::string_view what) const {
    if (!section.fits_in(file_size_) || section.size > kMaxSectionSize) {
      throw Malformed(
          formatted("its {} ({} bytes at offset {:#x}) cannot lie in a file of {} bytes", what,
                    section.size, raw(section.offset), file_size_));
    }
    std::string bytes(section.size, '\0');
    bytes.resize(read_at(fd_, section.offset, bytes));
    return bytes;
  }

 private:
  int fd_;
  u64 file_size_;
};

void read_events(const SectionReader& file, Recording& recording) {
  const FileHeader& header = recording.header;
  const u64 entry_size = header.attr_entry_size;
  if (entry_size < EventAttr::kFirstSize + Section::kEncodedSize ||
      entry_size > kMaxAttrEntrySize) {
    throw Malformed(formatted("its events claim an impossible size of {} bytes each", entry_size));
  }
  const std::string table = file.read(header.attrs, "event table");
  ByteCursor in(table, header.order);
  u64 id_bytes = 0;
  while (in.remaining() >= entry_size) {
    const EventAttr attr = decode_attr(in.take(entry_size - Section::kEncodedSize), header.order);
    const Section id_list = Section::decode(in);
    const std::string id_data = file.read(id_list, "list of event ids");
    id_bytes += id_data.size();
    if (id_bytes > EventList::kMaxIds * sizeof(EventId)) {
      throw Malformed(formatted("it has more than {} event ids", EventList::kMaxIds));
    }
    const Words words(id_data, header.order);
    std::vector<EventId> ids(words.size());
    for (size_t i = 0; i < ids.size(); ++i) ids[i] = EventId{words[i]};
    recording.events.add(RecordedEvent(attr, "", std::move(ids)));
  }
  if (recording.events.empty()) throw Malformed("it describes no event");
}

void read_features(const SectionReader& file, Recording& recording) {
  const FileHeader& header = recording.header;
  const std::string table = file.read(
      {header.data.end(), header.features.count() * Section::kEncodedSize}, "feature table");
  ByteCursor in(table, header.order);
  for (u32 bit = 0; bit < header.features.size(); ++bit) {
    if (!header.features[bit]) continue;
    const Feature feature{bit};
    const Section section = Section::decode(in);
    const std::string bytes =
        feature_has_decoder(feature) ? file.read(section, "feature section") : "";
    decode_feature(feature, ByteCursor(bytes, header.order), recording.features, recording.events);
  }
}

UniqueFd open_input(const std::string& path) {
  UniqueFd fd = open_regular_file(path);
  if (fd) return fd;
  const int error = errno;
  std::string fix = "Name a recording with -i FILE.";
  if (error == ENOENT) fix = "Make one with 'reperf record COMMAND', or name another with -i FILE.";
  if (error == EACCES)
    fix = "Recordings are private to their owner: use sudo, or have it chown'ed to you.";
  if (error == EINVAL) throw Error(formatted("'{}' is not a regular file", path), fix);
  throw system_error(formatted("cannot open '{}'", path), error, fix);
}

}  // namespace

Recording open_recording(const std::string& path, ForeignOwner foreign_owner) {
  UniqueFd fd = open_input(path);
  const struct stat status = file_status(fd.get());
  if (foreign_owner == ForeignOwner::refuse && status.st_uid != 0 && status.st_uid != ::geteuid()) {
    throw Error(formatted("'{}' belongs to another user (uid {})", path, status.st_uid),
                "Add -f to read it anyway.");
  }
  Recording recording{.name = path, .modified = status.st_mtim};
  try {
    std::array<char, FileHeader::kSize> start{};
    const auto header =
        decode_file_header(Bytes(start).first(read_at(fd.get(), FileOffset{0}, start)));
    if (!header) {
      throw Error(formatted("'{}' is not a recording: {}", path,
                            status.st_size == 0 ? "it is empty"
                                                : "it does not start as perf.data files do"),
                  "Name a file written by 'reperf record' or 'perf record' with -i FILE.");
    }
    if (header->piped) throw Malformed("it is in pipe format");
    recording.header = *header;
    const SectionReader file(fd.get(), status.st_size);
    read_events(file, recording);
    read_features(file, recording);
  } catch (const Malformed& error) {
    throw Error(formatted("cannot read '{}': {}", path, error.what()),
                "The file is damaged. Copy it again from where it was made, or record anew.");
  }
  recording.source = std::make_unique<FileSource>(std::move(fd), recording.header.data);
  return recording;
}

}  // namespace reperf
