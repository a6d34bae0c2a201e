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

/// While it lives, the calling thread preempts no other when it wakes (SCHED_BATCH). This takes no
/// privilege. A thread whose user chose another policy is left alone.
class GentleWakeups {
 public:
  GentleWakeups();
  GentleWakeups(const GentleWakeups&) = delete;
  GentleWakeups& operator=(const GentleWakeups&) = delete;
  ~GentleWakeups();

 private:
  bool changed_;
};

}  // namespace reperf
