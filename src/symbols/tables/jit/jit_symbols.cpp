#include "symbols/tables/jit/jit_symbols.h"

#include <absl/container/flat_hash_map.h>
#include "base/files/file.h"
#include "format/files/file_header.h"

namespace reperf {
namespace {

/// What V8 puts into the padding of the header.
constexpr u32 kV8Padding = 0xdeadbeef;

/// Reads a jitdump through a buffer. Most of the file is machine code, which is skipped.
class JitdumpWindow {
 public:
  explicit JitdumpWindow(int fd) : fd_(fd) {}

  /// Enough for a record's fields and name, unless the file ends first.
  Bytes at(u64 offset) {
    constexpr size_t kLongestStart = 16 * kKiB;
    if (offset < start_ || offset + kLongestStart > start_ + buffer_.size() || size_ == 0)
      size_ = read_at(fd_, FileOffset{start_ = offset}, buffer_);
    return Bytes(buffer_).first(size_).subspan(std::min<u64>(size_, offset - start_));
  }

  /// Empty if the file ends first.
  std::string whole(u64 offset, u64 size) {
    if (const Bytes start = at(offset); size <= start.size())
      return std::string(as_text(start.first(size)));
    if (!Section{FileOffset{offset}, size}.fits_in(file_status(fd_).st_size)) return {};
    std::string bytes(size, '\0');
    read_at(fd_, FileOffset{offset}, bytes);
    return bytes;
  }

 private:
  int fd_;
  std::vector<char> buffer_ = std::vector<char>(256 * kKiB);
  u64 start_ = 0;
  size_t size_ = 0;
};

}  // namespace

JitDump read_jitdump(int fd, JitTables wanted) {
  JitdumpWindow window(fd);
  const Bytes first = window.at(0);
  const ByteOrder order = ByteCursor(first, ByteOrder::native).read<u32>() == kJitdumpMagic
                              ? ByteOrder::native
                              : kForeignOrder;
  ByteCursor header(first, order);
  if (header.read<u32>() != kJitdumpMagic) throw Malformed("it is not a jitdump file");
  header.skip(sizeof(u32));
  u64 offset = header.read<u32>();
  JitDump dump{.order = order, .machine = header.read<u32>()};
  dump.is_from_v8 = header.read<u32>() == kV8Padding;
  // The process and the time.
  header.skip(12);
  dump.monotonic = (header.read<u64>() & 1) == 0;
  const u32 table_kind = wanted == JitTables::lines ? kJitDebugInfo : kJitUnwindingInfo;
  std::string next_table;

  SymbolTableBuilder builder;
  absl::flat_hash_map<u64, u64> place_of_index;
  u64 next_place = 0;
  try {
    for (u64 size = kJitRecordHeaderSize; size >= kJitRecordHeaderSize; offset += size) {
      ByteCursor in(window.at(offset), order);
      const auto kind = in.read<u32>();
      size = in.read<u32>();
      const auto time = in.read<Timestamp>();
      if (wanted != JitTables::none && kind == table_kind &&
          size - kJitRecordHeaderSize <= kLargestJitTable)
        next_table = window.whole(offset + kJitRecordHeaderSize, size - kJitRecordHeaderSize);
      if (kind != kJitCodeLoad && kind != kJitCodeMove) continue;
      // The process, the thread, an address that repeats the next, and a move's old address.
      in.skip(kind == kJitCodeLoad ? 16 : 24);
      const auto start = in.read<Address>();
      const u64 length = std::min({in.read<u64>(), kLargestJitFunction, ~raw(start)});
      const auto index = in.read<u64>();
      std::string table = kind == kJitCodeLoad ? std::exchange(next_table, {}) : "";
      if (length == 0) continue;
      if (!table.empty()) dump.tables.push_back({next_place, length, std::move(table)});
      if (kind == kJitCodeLoad) {
        builder.add(next_place, length, 0,
                    builder.add_name(until_nul(in.take(std::min<u64>(size, in.remaining())))),
                    Binding::global);
        place_of_index[index] = std::exchange(next_place, next_place + length);
      }
      if (const auto place = place_of_index.find(index); place != place_of_index.end())
        dump.placements.push_back({time, start, length, place->second});
    }
  } catch (const Malformed&) {
    // The JIT may still be writing, or may have been killed, so a cut record just ends the file.
  }
  dump.table = builder.finish();
  return dump;
}

}  // namespace reperf
