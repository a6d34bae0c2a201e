#pragma once

#include <functional>
#include <string>
#include <vector>
#include "format/files/sources/record_source.h"

namespace reperf {

/// Records that are drained from rings while they are being analysed, a round at a time.
class RoundSource final : public RecordSource {
 public:
  enum class Supply : u8 { round, pause, end };
  /// For a round, it waits and then appends what one pass over all rings found, which may be
  /// nothing.
  using Supplier = std::function<Supply(std::string& records)>;

  explicit RoundSource(Supplier supplier) : supplier_(std::move(supplier)) {}

  Window peek() override;
  u64 consume(u64 size) override;
  void reread(Position position, std::span<char> buffer) const override;
  [[nodiscard]] bool would_block() const override { return unread_.empty(); }
  [[nodiscard]] bool paused() const override { return last_ == Supply::pause; }
  [[nodiscard]] std::string describe(Position position) const override;

 private:
  std::shared_ptr<std::string> free_buffer();

  Supplier supplier_;
  Supply last_ = Supply::round;
  /// Reused once no window owns them, since fresh memory costs a fault for each page.
  std::vector<std::shared_ptr<std::string>> buffers_;
  std::shared_ptr<std::string> round_;
  Bytes unread_;
  Position position_{};
};

}  // namespace reperf
