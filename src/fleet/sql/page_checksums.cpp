// A Parquet file is "PAR1", pages, a footer, the footer's length and "PAR1". Each page is a header
// and a zstd frame. A checksum makes a frame four bytes longer, so the sizes and offsets in the
// headers and the footer change too. Both are structures in Thrift's compact protocol.

#include "fleet/sql/page_checksums.h"

#include <zstd.h>

#include <functional>
#include <map>
#include <memory>

#include "base/bytes.h"
#include "base/files/mapping.h"

namespace reperf {
namespace {

constexpr size_t kParquetMagicSize = 4;
constexpr size_t kFrameChecksumSize = 4;

/// Integer fields, by the ids in parquet.thrift that lead to them: two hexadecimal digits each.
enum class ParquetField : u64 {
  page_plain_size = 0x02,
  page_size = 0x03,
  group_offset = 0x04'05,
  group_size = 0x04'06,
  chunk_offset = 0x04'01'02,
  chunk_size = 0x04'01'03'07,
  data_page_offset = 0x04'01'03'09,
  dictionary_page_offset = 0x04'01'03'0b,
};

/// Copies one structure, and lets a function replace its integers.
class ThriftCopier {
 public:
  using Edit = std::function<u64(ParquetField, u64)>;

  static std::string copy(ByteCursor& in, const Edit& edit) {
    ThriftCopier copier(in, edit);
    copier.copy_value(kStructure, 0);
    return std::move(copier.out_);
  }

 private:
  enum Type : u8 { kTrue = 1, kFalse, kByte, kI16, kI32, kI64, kDouble, kBinary, kList };
  static constexpr u8 kStructure = 12;

  ThriftCopier(ByteCursor& in, const Edit& edit) : in_(in), edit_(edit) {}

  u8 copy_byte() {
    out_ += in_.read<char>();
    return static_cast<u8>(out_.back());
  }

  u64 copy_varint(const std::function<u64(u64)>& change = std::identity()) {
    u64 value = 0;
    for (unsigned shift = 0, byte = 0x80; byte >= 0x80 && shift < 64; shift += 7) {
      byte = in_.read<u8>();
      value |= u64{byte & 0x7f} << shift;
    }
    u64 rest = change(value);
    for (; rest >= 0x80; rest >>= 7) out_ += static_cast<char>(rest | 0x80);
    out_ += static_cast<char>(rest);
    return value;
  }

  void copy_value(u8 type, u64 path) {
    switch (type) {
      // Only in a list does a Boolean have a byte of its own.
      case kTrue:
      case kFalse:
      case kByte: copy_byte(); break;
      case kI16:
      case kI32:
      case kI64:
        // The lowest bit is the sign.
        copy_varint([&](u64 bits) { return edit_(ParquetField{path}, bits / 2) * 2 + bits % 2; });
        break;
      case kBinary: out_ += as_text(in_.take(copy_varint())); break;
      case kList: {
        const u8 head = copy_byte();
        for (u64 left = head >> 4 == 15 ? copy_varint() : head >> 4; left > 0; --left)
          copy_value(head & 15, path);
        break;
      }
      case kStructure:
        for (u64 id = 0, head = copy_byte(); head != 0; head = copy_byte()) {
          id = head >> 4 == 0 ? copy_varint() / 2 : id + (head >> 4);
          if ((head & 15) > kFalse) copy_value(head & 15, path << 8 | id);
        }
        break;
      default: throw Malformed("an unexpected type of field");
    }
  }

  ByteCursor& in_;
  const Edit& edit_;
  std::string out_;
};

class PageChecksummer {
 public:
  explicit PageChecksummer(int copy) : copy_(copy) {
    if (!zstd_) throw std::bad_alloc();
    ::ZSTD_CCtx_setParameter(zstd_.get(), ZSTD_c_checksumFlag, 1);
    ::ZSTD_CCtx_setParameter(zstd_.get(), ZSTD_c_compressionLevel, ::ZSTD_minCLevel());
  }

  void copy(Bytes file) {
    const Bytes end = file.last(sizeof(u32) + kParquetMagicSize);
    ByteCursor whole(file, ByteOrder::little);
    const Bytes body = whole.take(file.size() - end.size() - load<u32>(end.data(), whole.order()));
    ByteCursor pages(body, whole.order());
    write(pages.take(kParquetMagicSize));
    while (true) {
      moved_[body.size() - pages.remaining()] = written_;
      if (pages.remaining() == 0) break;
      copy_page(pages);
    }
    ByteWriter footer(ByteOrder::little);
    footer.append(moved_footer(whole));
    footer.write(static_cast<u32>(footer.size()));
    footer.append(end.last(kParquetMagicSize));
    write(footer.bytes());
  }

 private:
  void write(Bytes bytes) {
    if (const int error = write_all(copy_, bytes))
      throw system_error("cannot write a temporary file", error,
                         "Set TMPDIR to a directory with room.");
    written_ += bytes.size();
  }

  void copy_page(ByteCursor& pages) {
    u64 size = 0;
    std::string page = ThriftCopier::copy(pages, [&](ParquetField field, u64 value) {
      if (field == ParquetField::page_plain_size) plain_.resize(value);
      if (field != ParquetField::page_size) return value;
      size = value;
      return value + kFrameChecksumSize;
    });
    const Bytes frame = pages.take(size);
    constexpr size_t kFlagsAt = 4;
    constexpr char kHasChecksum = 4;
    if (::ZSTD_findFrameCompressedSize(frame.data(), size) != size || size == 0 ||
        ::ZSTD_decompress(plain_.data(), plain_.size(), frame.data(), size) != plain_.size() ||
        (frame[kFlagsAt] & kHasChecksum) != 0)
      throw Malformed("an unexpected page");
    page += as_text(frame);
    page[page.size() - size + kFlagsAt] |= kHasChecksum;
    write(page.append(checksum_of_plain()));
  }

  /// zstd offers its hash only as the end of a frame. At the lowest level, that is hardly more
  /// than a copy.
  std::string_view checksum_of_plain() {
    packed_.resize(::ZSTD_compressBound(plain_.size()));
    const size_t size =
        ::ZSTD_compress2(zstd_.get(), packed_.data(), packed_.size(), plain_.data(), plain_.size());
    if (::ZSTD_isError(size) != 0) throw std::bad_alloc();
    return std::string_view(packed_).substr(size - kFrameChecksumSize, kFrameChecksumSize);
  }

  [[nodiscard]] u64 moved(u64 offset) const {
    const auto found = moved_.find(offset);
    if (found == moved_.end()) throw Malformed("no page starts there");
    return found->second;
  }

  /// Row groups lie end to end in the footer's order, and so do the chunks of their columns.
  std::string moved_footer(ByteCursor& footer) const {
    u64 groups_end = kParquetMagicSize;
    u64 chunks_end = kParquetMagicSize;
    const auto next_size = [&](u64& end, u64 size) {
      end += size;
      return moved(end) - moved(end - size);
    };
    return ThriftCopier::copy(footer, [&](ParquetField field, u64 value) {
      using enum ParquetField;
      if (field == group_size) return next_size(groups_end, value);
      if (field == chunk_size) return next_size(chunks_end, value);
      const bool is_offset = field == group_offset || field == chunk_offset ||
                             field == data_page_offset || field == dictionary_page_offset;
      return is_offset && value != 0 ? moved(value) : value;
    });
  }

  int copy_;
  u64 written_ = 0;
  /// For each page's offset, and the footer's, that in the copy.
  std::map<u64, u64> moved_;
  std::string plain_;
  std::string packed_;
  std::unique_ptr<ZSTD_CCtx, decltype(&::ZSTD_freeCCtx)> zstd_{::ZSTD_createCCtx(),
                                                               ::ZSTD_freeCCtx};
};

}  // namespace

bool copy_with_page_checksums(const UniqueFd& parquet, const UniqueFd& copy) {
  const auto size = static_cast<size_t>(file_status(parquet.get()).st_size);
  const Mapping file = Mapping::create(parquet.get(), size, PROT_READ, MAP_SHARED);
  if (!file) throw system_error("cannot read a temporary file", errno);
  try {
    PageChecksummer(copy.get()).copy(file.bytes());
    return true;
  } catch (const Malformed&) {
    return false;
  }
}

}  // namespace reperf
