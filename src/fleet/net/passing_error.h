#pragma once

#include "base/error.h"

namespace reperf {

/// A failure that may be over later: a server that is away, slow or overloaded, or a full disk.
class PassingError : public Error {
 public:
  using Error::Error;
};

}  // namespace reperf
