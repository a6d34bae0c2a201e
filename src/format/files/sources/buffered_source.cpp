#include "format/files/sources/buffered_source.h"

#include <fcntl.h>
#include <poll.h>

#include <array>

#include "base/strings/formatted.h"

namespace reperf {
namespace {

constexpr size_t kBlockSize = kMiB;
/// A writer that is merely a little slower than we are should not break up our batches.
constexpr int kPatienceMillis = 50;

}  // namespace

struct BufferedSource::Block {
  // Left uninitialised: clearing it would cost as much as filling it.
  Block() {}
  std::array<char, kBlockSize> bytes;
};

bool BufferedSource::has_whole_record() const {
  return end_ - begin_ >= kRecordHeaderSize &&
         Record::size_at(&block_->bytes[begin_], order_) <= end_ - begin_;
}

bool BufferedSource::refill() {
  if (!block_ || kBlockSize - end_ < kLeastRoom) {
    auto fresh = std::make_shared<Block>();
    if (block_) std::copy_n(block_->bytes.data() + begin_, end_ - begin_, fresh->bytes.data());
    end_ -= std::exchange(begin_, 0);
    block_ = std::move(fresh);
  }
  const size_t added = produce(std::span(block_->bytes).subspan(end_));
  end_ += added;
  return added > 0;
}

Window BufferedSource::peek() {
  while (!has_whole_record() && refill()) {
  }
  return {Bytes(block_->bytes).subspan(begin_, end_ - begin_), position_, block_};
}

u64 BufferedSource::consume(u64 size) {
  u64 done = 0;
  while (done < size && (begin_ < end_ || refill())) {
    const size_t step = std::min<u64>(size - done, end_ - begin_);
    begin_ += step;
    position_ = position_ + step;
    done += step;
  }
  return done;
}

void BufferedSource::reread(Position /*position*/, std::span<char> /*buffer*/) const {
  throw std::logic_error("a stream's windows own their bytes");
}

PipeSource::PipeSource(UniqueFd fd, ByteOrder order, Position start)
    : BufferedSource(order, start), fd_(std::move(fd)) {
  // Lets the writer run on while we analyse a batch. If it is refused, things are only slower.
  ::fcntl(fd_.get(), F_SETPIPE_SZ, static_cast<int>(kBlockSize));
}

bool PipeSource::would_block() const {
  pollfd readable{fd_.get(), POLLIN, 0};
  return !has_whole_record() && ::poll(&readable, 1, kPatienceMillis) == 0;
}

std::string PipeSource::describe(Position position) const {
  return formatted("offset {:#x}", raw(position));
}

size_t PipeSource::produce(std::span<char> room) { return read_some(fd_.get(), room); }

}  // namespace reperf
