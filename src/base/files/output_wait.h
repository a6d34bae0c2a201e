#pragma once

#include <atomic>

#include "base/types.h"

namespace reperf {

/// Marks a system call that waits for whoever reads our output, so that a signal handler can tell
/// a reader that has stalled from a process that is merely busy. A handler can reach nothing but
/// static memory, which is why the counts belong to the whole process.
class OutputWait {
 public:
  OutputWait() { ++begun_; }
  OutputWait(const OutputWait&) = delete;
  OutputWait& operator=(const OutputWait&) = delete;
  ~OutputWait() { ++ended_; }

  /// How many such calls have returned.
  static u32 ended() { return ended_; }
  static bool is_waiting() { return begun_ != ended_; }

 private:
  static inline std::atomic<u32> begun_ = 0;
  static inline std::atomic<u32> ended_ = 0;
};

}  // namespace reperf
