#pragma once

#include <sched.h>

namespace reperf {

/// While it lives, the calling thread runs under SCHED_FIFO, and so do the threads that it starts.
class RealtimePriority {
 public:
  /// Throws if the kernel refuses.
  explicit RealtimePriority(int priority);
  RealtimePriority(const RealtimePriority&) = delete;
  RealtimePriority& operator=(const RealtimePriority&) = delete;
  ~RealtimePriority();

 private:
  int earlier_policy_;
  sched_param earlier_{};
};

}  // namespace reperf
