#include "format/files/sources/round_source.h"

#include <stdexcept>
#include "base/strings/formatted.h"
#include "format/records/record.h"

namespace reperf {
std::shared_ptr<std::string> RoundSource::free_buffer() {
  for (const auto& buffer : buffers_) {
    if (buffer.use_count() > 1) continue;
    buffer->clear();
    return buffer;
  }
  return buffers_.emplace_back(std::make_shared<std::string>());
}

Window RoundSource::peek() {
  if (unread_.empty() && last_ != Supply::end) {
    round_.reset();
    round_ = free_buffer();
    last_ = supplier_(*round_);
    if (last_ == Supply::round) unread_ = round_->append(marker_record(RecordType::finished_round));
  }
  return {unread_, position_, round_};
}

u64 RoundSource::consume(u64 size) {
  size = std::min<u64>(size, unread_.size());
  unread_ = unread_.subspan(size);
  position_ = position_ + size;
  return size;
}

void RoundSource::reread(Position /*position*/, std::span<char> /*buffer*/) const {
  throw std::logic_error("a round's windows own their bytes");
}

std::string RoundSource::describe(Position position) const {
  return formatted("offset {:#x}", raw(position));
}

}  // namespace reperf
