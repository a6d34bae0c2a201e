#include "format/file_source.h"

#include "base/formatted.h"

namespace reperf {
namespace {

/// Small enough to stay in a core's own cache.
constexpr u64 kBufferSize = 256 * kKiB;

}  // namespace

FileSource::FileSource(UniqueFd fd, Section data)
    : fd_(std::move(fd)), data_(data), next_(data.offset) {}

Window FileSource::peek() {
  const u64 left = data_.end() - next_;
  if (unread_.size() < std::min<u64>(left, kMaxRecordSize)) {
    buffer_.resize(std::min(left, kBufferSize));
    unread_ = Bytes(buffer_).first(read_at(fd_.get(), next_, buffer_));
  }
  return {unread_, Position{raw(next_)}, nullptr};
}

void FileSource::consume(u64 size) {
  next_ = next_ + std::min(size, data_.end() - next_);
  unread_ = unread_.subspan(std::min<u64>(size, unread_.size()));
}

void FileSource::reread(Position position, std::span<char> buffer) const {
  if (read_at(fd_.get(), FileOffset{raw(position)}, buffer) != buffer.size()) {
    throw Error("the recording shrank while it was being read", "Run the command again.");
  }
}

std::string FileSource::describe(Position position) const {
  return formatted("offset {:#x}", raw(position));
}

}  // namespace reperf
