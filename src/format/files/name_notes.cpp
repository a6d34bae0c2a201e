#include "format/files/name_notes.h"

#include <algorithm>

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

/// "reperf" and a number. perf's own records of this type had small event numbers here.
constexpr u64 kMappedFileNote = 0x7265'7065'7266'0001;
constexpr u64 kFilePieceNote = 0x7265'7065'7266'0002;
constexpr u64 kCommandLineNote = 0x7265'7065'7266'0003;
constexpr u64 kGuestNote = 0x7265'7065'7266'0004;
constexpr size_t kMostVcpusInNote = 4096;
/// Leaves room in a record for the longest path.
constexpr size_t kLargestPiece = 56 * kKiB;
/// The body of perf's own record of this type. Newer versions warn of each that is shorter.
constexpr size_t kSmallestNote = 72;

void write_counted(ByteWriter& out, Bytes bytes) {
  out.write(static_cast<u32>(bytes.size()));
  out.append(bytes);
}

Bytes read_counted(ByteCursor& in) { return in.take(in.read<u32>()); }

template <class WriteBody>
void encode_note(ByteWriter& out, u64 kind, WriteBody write_body) {
  encode_record(out, RecordType::event_type, 0, [&] {
    const size_t start = out.size();
    out.write(kind);
    write_body();
    const size_t size = out.size() - start;
    out.pad(std::max(kSmallestNote, round_up(size, sizeof(u64))) - size);
  });
}

}  // namespace

bool is_name_note(const Record& record) {
  if (record.type != RecordType::event_type || record.body.size() < sizeof(u64)) return false;
  const auto kind = record.cursor().read<u64>();
  return kind == kMappedFileNote || kind == kFilePieceNote || kind == kCommandLineNote ||
         kind == kGuestNote;
}

NameNote decode_name_note(const Record& record) {
  ByteCursor in = record.cursor();
  const u64 kind = in.remaining() >= sizeof(u64) ? in.read<u64>() : 0;
  if (kind == kMappedFileNote) {
    return MappedFile{.path = std::string(as_text(read_counted(in))),
                      .file = {in.read<u32>(), in.read<u32>(), in.read<u64>(), in.read<u64>()},
                      .since = in.read<Timestamp>(),
                      .build_id = BuildId(read_counted(in))};
  }
  if (kind == kCommandLineNote) {
    return CommandLineNote{.pid = in.read<Pid>(),
                           .since = in.read<Timestamp>(),
                           .text = as_text(read_counted(in)).substr(0, kLongestCommandLine)};
  }
  if (kind == kGuestNote) {
    GuestNote note{
        .vm = {in.read<Pid>(), std::string(as_text(read_counted(in)).substr(0, kLongestVmName))}};
    note.vcpu_count = in.read<u32>();
    for (auto count = in.read<u32>(); count > 0; --count)
      note.vcpus.push_back({in.read<Tid>(), in.read<VcpuId>()});
    return note;
  }
  if (kind == kFilePieceNote) {
    return FilePiece{.name = as_text(read_counted(in)),
                     .bytes = read_counted(in),
                     .ends_whole = in.read<u8>() != 0};
  }
  return {};
}

void encode_build_id_record(ByteWriter& out, const BuildIdEntry& entry) {
  const size_t start = out.size();
  encode_build_id_entry(out, entry);
  out.patch(start, RecordType::build_id);
  // Newer versions of perf refuse a record that is not a whole number of words.
  const size_t size = round_up(out.size() - start, sizeof(u64));
  out.pad(start + size - out.size());
  out.patch(start + kRecordHeaderSize - sizeof(u16), static_cast<u16>(size));
}

void encode_mapped_file_note(ByteWriter& out, const MappedFile& mapped) {
  encode_note(out, kMappedFileNote, [&] {
    const FileIdentity& file = mapped.file;
    write_counted(out, mapped.path);
    out.write_all(file.major, file.minor, file.inode, file.generation, mapped.since);
    write_counted(out, mapped.build_id.bytes());
  });
}

void encode_command_line_note(ByteWriter& out, const CommandLineNote& note) {
  encode_note(out, kCommandLineNote, [&] {
    out.write_all(note.pid, note.since);
    write_counted(out, note.text);
  });
}

void encode_guest_notes(ByteWriter& out, const GuestNote& note) {
  std::span<const VcpuThread> rest = note.vcpus;
  do {
    const auto vcpus = rest.first(std::min(rest.size(), kMostVcpusInNote));
    rest = rest.subspan(vcpus.size());
    encode_note(out, kGuestNote, [&] {
      out.write(note.vm.pid);
      write_counted(out, std::string_view(note.vm.name).substr(0, kLongestVmName));
      out.write_all(note.vcpu_count, static_cast<u32>(vcpus.size()));
      for (const VcpuThread& thread : vcpus) out.write_all(thread.tid, thread.vcpu);
    });
  } while (!rest.empty());
}

std::optional<GuestFileName> GuestFileName::parse(std::string_view text) {
  if (take_until(text, ':') != "guest") return std::nullopt;
  const auto pid = parse_integer<i32>(take_until(text, ':'));
  const auto edition = parse_integer<u32>(take_until(text, ':'));
  if (!pid || !edition) return std::nullopt;
  return GuestFileName{Pid{*pid}, *edition, std::string(text)};
}

std::string GuestFileName::text() const {
  return formatted("guest:{}:{}:{}", raw(monitor), edition, kind);
}

void blank_command_lines(std::span<char> records, ByteOrder order) {
  constexpr size_t kBeforeText = kRecordHeaderSize + sizeof(u64) + sizeof(Pid) + sizeof(Timestamp);
  for_each_record(records, order, [&](const Record& record, size_t offset) {
    if (is_name_note(record) && record.cursor().read<u64>() == kCommandLineNote &&
        record.size() > kBeforeText)
      std::ranges::fill(records.subspan(offset + kBeforeText, record.size() - kBeforeText), '\0');
  });
}

std::vector<Section> encode_file_pieces(ByteWriter& out, std::string_view name, Bytes bytes) {
  std::vector<Section> places;
  while (!bytes.empty()) {
    const Bytes piece = bytes.first(std::min(bytes.size(), kLargestPiece));
    bytes = bytes.subspan(piece.size());
    encode_note(out, kFilePieceNote, [&] {
      write_counted(out, name);
      write_counted(out, piece);
      places.push_back({FileOffset{out.size() - piece.size()}, piece.size()});
      out.write(static_cast<u8>(bytes.empty()));
    });
  }
  return places;
}

}  // namespace reperf
