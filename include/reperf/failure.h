#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace reperf {

/// What the library throws. `what` says what went wrong, in words for a user.
class Failure : public std::runtime_error {
 public:
  explicit Failure(const std::string& cause, std::string fix = {})
      : std::runtime_error(cause), fix_(std::move(fix)) {}

  /// The remedy, as a sentence; empty if none is known.
  [[nodiscard]] const std::string& fix() const { return fix_; }

 private:
  std::string fix_;
};

}  // namespace reperf
