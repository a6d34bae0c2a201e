#include "symbols/finding/content_id.h"

#include <lzma.h>

#include <vector>

namespace reperf {
namespace {

/// A linker's id of 20 bytes starts so by a chance of one in 2^48.
constexpr std::string_view kContentIdTag{"\xc0\x17\xe7\x71\xd0\x00", 6};

BuildId content_id(u64 size, u64 checksum) {
  ByteWriter out(ByteOrder::big);
  out.append(kContentIdTag);
  out.write_all(static_cast<u16>(size >> 32), static_cast<u32>(size), checksum);
  return BuildId(out.bytes());
}

BuildId content_id_of(int fd) {
  std::vector<char> buffer(128 * kKiB);
  u64 size = 0;
  u64 checksum = 0;
  while (const size_t got = read_at(fd, FileOffset{size}, buffer)) {
    checksum = ::lzma_crc64(reinterpret_cast<const u8*>(buffer.data()), got, checksum);
    size += got;
  }
  return content_id(size, checksum);
}

}  // namespace

BuildId identify_binary(const ElfFile& file) {
  const BuildId id = file.build_id();
  return id.empty() ? content_id_of(file.fd()) : id;
}

BuildId identify_zip(const ZipDirectory& directory) {
  const Bytes bytes = directory.bytes();
  return content_id(bytes.size(),
                    ::lzma_crc64(reinterpret_cast<const u8*>(bytes.data()), bytes.size(), 0));
}

BuildId missed_build_id() { return content_id(0, 0); }

bool is_content_id(const BuildId& id) {
  return id.bytes().size() == BuildId::kMaxSize && as_text(id.bytes()).starts_with(kContentIdTag);
}

bool has_identity(const ElfFile& file, const BuildId& id) {
  return (is_content_id(id) ? identify_binary(file) : file.build_id()) == id;
}

}  // namespace reperf
