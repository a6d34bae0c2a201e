#pragma once

#include <string>

#include "base/types.h"

namespace reperf {

struct RecordCounts;

/// What a profile lacks. Every view of it says so.
struct Losses {
  /// Samples that the kernel or the hardware dropped.
  u64 samples = 0;
  /// How often the kernel paused an event that fired too fast.
  u64 throttles = 0;

  static Losses in(const RecordCounts& counts);

  /// One sentence with the remedy; empty if nothing is missing.
  [[nodiscard]] std::string describe() const;
};

}  // namespace reperf
