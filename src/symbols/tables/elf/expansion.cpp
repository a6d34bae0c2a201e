#include "symbols/tables/elf/expansion.h"

#include <lzma.h>
#include <zlib.h>
#include <zstd.h>
#include <cstddef>
#include <new>

namespace reperf {
namespace {

/// ELFCOMPRESS_ZSTD, which Debian 12's elf.h and libelf lack.
constexpr u32 kZstdSection = 2;

/// How a section is stored, by its own account.
struct Packing {
  /// 0 if it is not compressed.
  u32 method = 0;
  size_t header_size = 0;
  u64 expanded_size = 0;
};

Packing packing_of(const ElfFile& file, const ElfSection& section) {
  const GElf_Shdr& header = section.header;
  if (header.sh_type == SHT_NOBITS) return {};
  const Packing plain{.expanded_size = std::min(header.sh_size, file.size())};
  const bool standard = (header.sh_flags & SHF_COMPRESSED) != 0;
  if (!standard && !section.name.starts_with(".zdebug")) return plain;
  // GNU's older form is "ZLIB" and a big-endian size, which is as long as the 32-bit header.
  const size_t size = standard && file.is_64_bit() ? sizeof(Elf64_Chdr) : sizeof(Elf32_Chdr);
  const std::string start = file.read(header.sh_offset, size);
  if (start.size() < size || header.sh_size < size) return plain;
  if (!standard) {
    return start.starts_with("ZLIB")
               ? Packing{ELFCOMPRESS_ZLIB, size, load<u64>(&start[4], ByteOrder::big)}
               : plain;
  }
  return {load<u32>(start.data(), file.order()), size,
          file.is_64_bit() ? load<u64>(&start[offsetof(Elf64_Chdr, ch_size)], file.order())
                           : load<u32>(&start[offsetof(Elf32_Chdr, ch_size)], file.order())};
}

u64 most_expanded(u64 size) { return kMaxSectionExpansion * size + kSectionAllowance; }

// These fill the start of `room` and return how much of it, or 0 if the data is damaged or larger.

/// Takes zlib's and gzip's framing alike.
size_t expand_deflate(Bytes packed, std::span<char> room) {
  constexpr int kAnyFraming = 32 + MAX_WBITS;
  constexpr size_t kLargestStep = 1024 * kMiB;
  z_stream stream{};
  if (::inflateInit2_(&stream, kAnyFraming, ZLIB_VERSION, sizeof stream) != Z_OK)
    throw std::bad_alloc();
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(packed.data()));
  stream.next_out = reinterpret_cast<Bytef*>(room.data());
  int status = Z_OK;
  while (status == Z_OK) {
    stream.avail_in = static_cast<uInt>(std::min(kLargestStep, packed.size() - stream.total_in));
    stream.avail_out = static_cast<uInt>(std::min(kLargestStep, room.size() - stream.total_out));
    status = ::inflate(&stream, Z_NO_FLUSH);
  }
  ::inflateEnd(&stream);
  if (status == Z_MEM_ERROR) throw std::bad_alloc();
  return status == Z_STREAM_END ? stream.total_out : 0;
}

size_t expand_zstd(Bytes packed, std::span<char> room) {
  const size_t size = ::ZSTD_decompress(room.data(), room.size(), packed.data(), packed.size());
  return ::ZSTD_isError(size) != 0 ? 0 : size;
}

size_t expand_xz(Bytes packed, std::span<char> room) {
  u64 memory_limit = 256 * kMiB;
  size_t used = 0;
  size_t size = 0;
  const lzma_ret result = ::lzma_stream_buffer_decode(
      &memory_limit, 0, nullptr, reinterpret_cast<const u8*>(packed.data()), &used, packed.size(),
      reinterpret_cast<u8*>(room.data()), &size, room.size());
  return result == LZMA_OK ? size : 0;
}

}  // namespace

bool has_plausible_sections(const ElfFile& file) {
  u64 room = most_expanded(file.size());
  for (const ElfSection& section : file.sections()) {
    if (__builtin_sub_overflow(room, packing_of(file, section).expanded_size, &room)) return false;
  }
  return true;
}

std::string expanded_contents(const ElfFile& file, const ElfSection& section) {
  const Packing packing = packing_of(file, section);
  std::string stored = file.contents(section);
  if (packing.header_size == 0) return stored;
  if (stored.size() < packing.header_size || packing.expanded_size > most_expanded(file.size()) ||
      (packing.method != ELFCOMPRESS_ZLIB && packing.method != kZstdSection))
    return {};
  const auto expand = packing.method == kZstdSection ? expand_zstd : expand_deflate;
  std::string plain(packing.expanded_size, '\0');
  if (expand(Bytes(stored).subspan(packing.header_size), plain) != plain.size()) return {};
  return plain;
}

std::string expand_file(Bytes packed) {
  const std::string_view start = as_text(packed);
  const auto expand = start.starts_with("\3757zXZ")           ? expand_xz
                      : start.starts_with("\x28\xb5\x2f\xfd") ? expand_zstd
                      : start.starts_with("\x1f\x8b")         ? expand_deflate
                                                              : nullptr;
  const u64 limit = most_expanded(packed.size());
  // Not all of the formats state their size, so the room grows until it suffices.
  for (std::string plain; expand != nullptr && plain.size() < limit;) {
    plain.resize(std::min<u64>(limit, std::max(8 * packed.size(), 4 * plain.size())));
    if (const size_t size = expand(packed, plain)) {
      plain.resize(size);
      return plain;
    }
  }
  return {};
}

}  // namespace reperf
