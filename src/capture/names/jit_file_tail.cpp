#include "capture/names/jit_file_tail.h"

#include <algorithm>
#include <array>
#include "symbols/tables/jit/jit_symbols.h"

namespace reperf {
namespace {

constexpr size_t kTailBlockSize = 256 * kKiB;
constexpr size_t kRememberedBytes = 256;

// From the jitdump specification.
constexpr u32 kDumpHeaderSize = 40;
constexpr size_t kDumpHeaderSizeAt = 8;
constexpr size_t kDumpLoadNameAt = 56;
/// Enough for a record's fields and name.
constexpr size_t kDumpRecordStart = 16 * kKiB;

std::string read_block(int fd, FileOffset offset, u64 size) {
  std::string block(size, '\0');
  block.resize(read_at(fd, offset, block));
  return block;
}

/// V8 gives each function an unwinding record that is only a header, unless it is asked for more.
bool is_dump_table(std::string_view start) {
  constexpr size_t kUnwindingSizesEnd = 32;
  const auto kind = load<u32>(start.data(), ByteOrder::native);
  if (kind != kJitUnwindingInfo || start.size() < kUnwindingSizesEnd) return kind == kJitDebugInfo;
  return load<u64>(&start[kJitRecordHeaderSize], ByteOrder::native) >
         load<u64>(&start[kJitRecordHeaderSize + sizeof(u64)], ByteOrder::native);
}

/// `start` holds the first bytes of a record, and `tables` the records that belong before a load.
void condense_dump_record(std::string_view start, std::string& tables, ByteWriter& out) {
  const auto kind = load<u32>(start.data(), ByteOrder::native);
  if (kind != kJitCodeLoad && kind != kJitCodeMove) return;
  if (kind == kJitCodeLoad) out.append(std::exchange(tables, {}));
  const size_t at = out.size();
  out.append(kind == kJitCodeLoad ? start.substr(0, start.find('\0', kDumpLoadNameAt)) : start);
  out.pad(1);
  out.patch(at + sizeof kind, static_cast<u32>(out.size() - at));
}

}  // namespace

bool JitFileTail::is_behind(const struct stat& status) const {
  return static_cast<u64>(status.st_size) != raw(next_) ||
         status.st_mtim.tv_sec != modified_.tv_sec || status.st_mtim.tv_nsec != modified_.tv_nsec;
}

void JitFileTail::read_map(int fd, bool to_the_end, const Sink& sink) {
  const struct stat status = file_status(fd);
  const FileOffset end{static_cast<u64>(status.st_size)};
  if (read_block(fd, FileOffset{raw(next_) - last_read_.size()}, last_read_.size()) != last_read_) {
    if (!last_read_.ends_with('\n')) sink(std::string_view("\n"));
    *this = {};
  }
  modified_ = status.st_mtim;
  while (next_ < end) {
    std::string block = read_block(fd, next_, std::min<u64>(kTailBlockSize, end - next_));
    const bool is_last = block.size() < kTailBlockSize;
    const size_t lines = block.rfind('\n') + 1;
    if (is_last ? !to_the_end : lines > 0) block.resize(lines);
    if (block.empty()) return;
    sink(block);
    next_ = next_ + block.size();
    last_read_ = block.substr(block.size() - std::min(block.size(), kRememberedBytes));
  }
}

void JitFileTail::skip_map(int fd, const Sink& sink) {
  const struct stat status = file_status(fd);
  const auto size = static_cast<u64>(status.st_size);
  const u64 remembered = std::min<u64>(size, kRememberedBytes);
  last_read_ = read_block(fd, FileOffset{size - remembered}, remembered);
  next_ = FileOffset{size};
  modified_ = status.st_mtim;
  sink(std::string_view("\n"));
}

void JitFileTail::read_dump(int fd, bool with_header, const Sink& sink) {
  const FileOffset end{static_cast<u64>(file_status(fd).st_size)};
  ByteWriter out;
  if (next_ == FileOffset{0}) {
    const std::string header = read_block(fd, next_, kDumpHeaderSize);
    if (header.size() < kDumpHeaderSize ||
        load<u32>(header.data(), ByteOrder::native) != kJitdumpMagic)
      return;
    next_ = FileOffset{
        std::max(kDumpHeaderSize, load<u32>(&header[kDumpHeaderSizeAt], ByteOrder::native))};
    if (with_header) {
      out.append(header);
      out.patch(kDumpHeaderSizeAt, kDumpHeaderSize);
    }
  }
  std::string block;
  for (std::string_view rest; next_ < end;) {
    if (rest.size() < std::min<u64>(kDumpRecordStart, end - next_))
      rest = block = read_block(fd, next_, std::min<u64>(kTailBlockSize, end - next_));
    const u64 size =
        rest.size() >= kJitRecordHeaderSize ? load<u32>(&rest[sizeof(u32)], ByteOrder::native) : 0;
    // The JIT has not written all of it yet.
    if (size < kJitRecordHeaderSize || size > end - next_) break;
    const std::string_view start = rest.substr(0, std::min<u64>(size, kDumpRecordStart));
    if (is_dump_table(start) && tables_.size() + size <= kLargestJitTable)
      tables_ +=
          size <= rest.size() ? std::string(rest.substr(0, size)) : read_block(fd, next_, size);
    condense_dump_record(start, tables_, out);
    rest.remove_prefix(std::min<u64>(size, rest.size()));
    next_ = next_ + size;
    if (out.size() < kTailBlockSize) continue;
    sink(out.bytes());
    out.truncate(0);
  }
  if (out.size() > 0) sink(out.bytes());
}

}  // namespace reperf
