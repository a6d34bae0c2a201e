#include "symbols/tables/elf/zip_directory.h"

#include <algorithm>
#include <array>
#include "base/bytes.h"
#include "base/files/file.h"

namespace reperf {
namespace {

constexpr std::string_view kZipEndMagic = "PK\5\6";
constexpr std::string_view kZip64EndMagic = "PK\6\6";
constexpr std::string_view kZipEntryMagic = "PK\1\2";
constexpr std::string_view kZipLocalMagic = "PK\3\4";
constexpr size_t kZipEndSize = 22;
/// Zip64's own end record and its locator, which precede the ordinary end record.
constexpr size_t kZip64EndSize = 56 + 20;
constexpr size_t kZipLocalSize = 30;
constexpr u64 kLargestZipDirectory = 64 * kMiB;
constexpr u64 kSmallestPage = 4 * kKiB;

std::string read_zip_range(int fd, u64 offset, u64 size) {
  std::string bytes(size, '\0');
  bytes.resize(read_at(fd, FileOffset{offset}, bytes));
  return bytes;
}

struct ZipEntry {
  std::string_view name;
  bool is_stored = false;
  u64 size = 0;
  u64 header_offset = 0;
};

/// Reads what follows an entry's magic number.
ZipEntry read_zip_entry(ByteCursor& in) {
  constexpr u16 kEncrypted = 1;
  constexpr u16 kZip64Field = 1;
  in.skip(4);  // versions
  const auto flags = in.read<u16>();
  ZipEntry entry{.is_stored = in.read<u16>() == 0 && (flags & kEncrypted) == 0};
  in.skip(8);  // time and checksum
  u64 packed_size = in.read<u32>();
  entry.size = in.read<u32>();
  const auto name_size = in.read<u16>();
  const auto extra_size = in.read<u16>();
  const auto comment_size = in.read<u16>();
  in.skip(8);  // disk and attributes
  entry.header_offset = in.read<u32>();
  entry.name = as_text(in.take(name_size));
  ByteCursor extra(in.take(extra_size), ByteOrder::little);
  in.skip(comment_size);
  while (extra.remaining() >= 2 * sizeof(u16)) {
    const auto kind = extra.read<u16>();
    const auto size = extra.read<u16>();
    ByteCursor field(extra.take(std::min<size_t>(size, extra.remaining())), ByteOrder::little);
    for (u64* value : {&entry.size, &packed_size, &entry.header_offset}) {
      if (kind == kZip64Field && *value == ~u32{0}) *value = field.read<u64>();
    }
  }
  return entry;
}

}  // namespace

std::optional<ZipDirectory> ZipDirectory::read(int fd) {
  constexpr u64 kLongestComment = 0xffff;
  const u64 file_size = file_status(fd).st_size;
  const u64 tail_start =
      file_size - std::min(file_size, kZip64EndSize + kZipEndSize + kLongestComment);
  const std::string tail = read_zip_range(fd, tail_start, file_size - tail_start);
  if (tail.size() < kZipEndSize) return std::nullopt;
  size_t end = tail.rfind(kZipEndMagic, tail.size() - kZipEndSize);
  if (end == std::string::npos) return std::nullopt;
  u64 size = load<u32>(&tail[end + 12], ByteOrder::little);
  u64 offset = load<u32>(&tail[end + 16], ByteOrder::little);
  if (end >= kZip64EndSize && tail.compare(end - kZip64EndSize, 4, kZip64EndMagic) == 0) {
    end -= kZip64EndSize;
    size = load<u64>(&tail[end + 40], ByteOrder::little);
    offset = load<u64>(&tail[end + 48], ByteOrder::little);
  }
  if (size > std::min(kLargestZipDirectory, tail_start + end)) return std::nullopt;
  const u64 start = tail_start + end - size;
  ZipDirectory directory;
  directory.bytes_ = read_zip_range(fd, start, size);
  directory.origin_ = start - offset;
  if (offset > start || !directory.bytes_.starts_with(kZipEntryMagic)) return std::nullopt;
  return directory;
}

std::vector<ZipMember> ZipDirectory::mappable_members(int fd) const {
  const u64 file_size = file_status(fd).st_size;
  std::vector<ZipMember> members;
  try {
    ByteCursor in(bytes_, ByteOrder::little);
    while (in.remaining() > 0 && as_text(in.take(4)) == kZipEntryMagic) {
      const ZipEntry entry = read_zip_entry(in);
      if (!entry.is_stored || entry.header_offset >= file_size - origin_) continue;
      // The padding that aligns a member is only in its local header.
      const u64 header = origin_ + entry.header_offset;
      const std::string local = read_zip_range(fd, header, kZipLocalSize);
      if (local.size() < kZipLocalSize || !local.starts_with(kZipLocalMagic)) continue;
      const u64 start = header + kZipLocalSize + load<u16>(&local[26], ByteOrder::little) +
                        load<u16>(&local[28], ByteOrder::little);
      if (start % kSmallestPage == 0 && start < file_size && entry.size > 0 &&
          entry.size <= file_size - start)
        members.push_back({std::string(entry.name), FileOffset{start}, entry.size});
    }
  } catch (const Malformed&) {
    // The members before the damage are still good.
  }
  std::stable_sort(members.begin(), members.end(),
                   [](const ZipMember& a, const ZipMember& b) { return a.start < b.start; });
  return members;
}

}  // namespace reperf
