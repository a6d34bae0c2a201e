#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/types.h"

namespace reperf {

/// The random choices of one trial. RapidCheck makes them, and shrinks them after a failure.
class Choices {
 public:
  explicit Choices(std::vector<u64> words) : words_(std::move(words)) {}

  [[nodiscard]] bool exhausted() const { return next_ == words_.size(); }
  /// 0 once they are exhausted.
  u64 any() { return exhausted() ? 0 : words_[next_++]; }
  u64 below(u64 limit) { return any() % limit; }
  bool flip() { return below(2) == 1; }
  std::string text(size_t longest);

 private:
  std::vector<u64> words_;
  size_t next_ = 0;
};

/// Runs trials and fails the current test if GoogleTest's assertions in one of them do. This is
/// the one place that includes RapidCheck, whose headers are slow to compile.
void check_property(const std::function<void(Choices&)>& trial);

}  // namespace reperf
