#pragma once

#include <optional>

#include "base/types.h"

namespace reperf {

/// Lets the calling thread run as soon as it wakes, where it would otherwise wait some milliseconds
/// for a busy thread's turn to end. Its share of the CPU stays the same, so this takes no
/// privilege. Before Linux 6.12 it does nothing.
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
