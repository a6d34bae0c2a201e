#pragma once

#include <optional>

#include "base/types.h"

namespace reperf {

/// While it lives, the calling thread has a short EEVDF time slice (sched_setattr), so it runs as
/// soon as it wakes and does not wait milliseconds behind a busy thread. Its share of the CPU stays
/// the same, so this takes no privilege. Before Linux 6.12 it does nothing.
class ShortTimeSlice {
 public:
  ShortTimeSlice();
  ShortTimeSlice(const ShortTimeSlice&) = delete;
  ShortTimeSlice& operator=(const ShortTimeSlice&) = delete;
  ~ShortTimeSlice();

 private:
  std::optional<u64> original_nanos_;
};

}  // namespace reperf
