#include "format/files/sources/file_source.h"

#include "base/strings/formatted.h"

namespace reperf {
namespace {

/// Small enough to stay in a core's own cache.
constexpr u64 kBufferSize = 256 * kKiB;

std::vector<FileSource::Part> only(FileSource::Part part) {
  std::vector<FileSource::Part> parts;
  parts.push_back(std::move(part));
  return parts;
}

}  // namespace

void throw_recording_shrank() {
  throw Error("the recording shrank while it was being read, or its disk has failed",
              "Run the command again.");
}

FileSource::FileSource(std::vector<Part> parts)
    : parts_(std::move(parts)), next_(parts_.at(0).data.offset) {
  for (const Part& part : parts_) total_ += part.data.size;
}

FileSource::FileSource(UniqueFd fd, Section data) : FileSource(only({std::move(fd), data})) {}

Window FileSource::peek() {
  const Part& part = parts_[part_];
  const u64 left = part.data.end() - next_;
  if (unread_.size() < std::min<u64>(left, kMaxRecordSize)) {
    buffer_.resize(std::min(left, kBufferSize));
    unread_ = Bytes(buffer_).first(read_at(part.fd.get(), next_, buffer_));
  }
  return {unread_, ahead().position, nullptr};
}

u64 FileSource::consume(u64 size) {
  size = std::min(size, parts_[part_].data.end() - next_);
  next_ = next_ + size;
  consumed_ += size;
  unread_ = unread_.subspan(std::min<u64>(size, unread_.size()));
  return size;
}

RecordSource::Ahead FileSource::ahead() const {
  return {Position{u64{part_} << kPositionOffsetBits | raw(next_)},
          parts_[part_].data.end() - next_};
}

std::unique_ptr<FileMap> FileSource::map() const {
  std::vector<FileMap::File> files;
  files.reserve(parts_.size());
  for (const Part& part : parts_) files.push_back({part.fd.get(), raw(part.data.end())});
  return FileMap::create(files);
}

bool FileSource::next_part() {
  if (part_ + 1 == parts_.size()) return false;
  next_ = parts_[++part_].data.offset;
  unread_ = {};
  return true;
}

void FileSource::reread(Position position, std::span<char> buffer) const {
  if (read_at(parts_[part_of(position)].fd.get(), offset_of(position), buffer) != buffer.size())
    throw_recording_shrank();
}

double FileSource::progress() const {
  return total_ == 0 ? 0 : static_cast<double>(consumed_) / static_cast<double>(total_);
}

std::string FileSource::describe(Position position) const {
  const std::string& name = parts_[part_of(position)].name;
  return formatted("offset {:#x}{}{}", raw(offset_of(position)), name.empty() ? "" : " of ", name);
}

}  // namespace reperf
