#pragma once

#include <chrono>

#include "base/error.h"

namespace reperf {

/// A failure that may be over later: a server that is away, slow or overloaded, or a full disk.
class PassingError : public Error {
 public:
  explicit PassingError(const std::string& cause, std::string fix = {},
                        std::chrono::seconds retry_after = {})
      : Error(cause, std::move(fix)), retry_after_(retry_after) {}

  /// How long the server has asked to be left alone.
  [[nodiscard]] std::chrono::seconds retry_after() const { return retry_after_; }

 private:
  std::chrono::seconds retry_after_;
};

}  // namespace reperf
