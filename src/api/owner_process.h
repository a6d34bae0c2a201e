#pragma once

#include <unistd.h>

namespace reperf {

/// Remembers the process that made an object. A forked child has a copy of the object, whose
/// descriptors still control the parent's events, and none of its threads.
class OwnerProcess {
 public:
  [[nodiscard]] bool is_this_one() const { return ::getpid() == pid_; }

 private:
  pid_t pid_ = ::getpid();
};

}  // namespace reperf
