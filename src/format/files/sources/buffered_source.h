#pragma once

#include "base/files/file.h"
#include "format/files/sources/record_source.h"
#include "format/records/record.h"

namespace reperf {

/// A source whose bytes can be had only once, so its windows own them.
class BufferedSource : public RecordSource {
 public:
  Window peek() final;
  u64 consume(u64 size) final;
  void reread(Position position, std::span<char> buffer) const override;

 protected:
  /// `produce` is always offered this much room, if not more.
  static constexpr size_t kLeastRoom = 3 * (kMaxRecordSize + 1);

  BufferedSource(ByteOrder order, Position start) : order_(order), position_(start) {}

  /// Writes further bytes and returns their number; 0 at the end.
  virtual size_t produce(std::span<char> room) = 0;

  [[nodiscard]] ByteOrder order() const { return order_; }
  [[nodiscard]] bool has_whole_record() const;

 private:
  struct Block;

  bool refill();

  ByteOrder order_;
  Position position_;
  std::shared_ptr<Block> block_;
  size_t begin_ = 0;
  size_t end_ = 0;
};

/// Records that arrive through a pipe.
class PipeSource final : public BufferedSource {
 public:
  PipeSource(UniqueFd fd, ByteOrder order, Position start);

  [[nodiscard]] bool would_block() const override;
  [[nodiscard]] std::string describe(Position position) const override;

 private:
  size_t produce(std::span<char> room) override;

  UniqueFd fd_;
};

}  // namespace reperf
