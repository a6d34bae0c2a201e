#pragma once

#include "format/files/recording.h"

namespace reperf {

/// The word that PERF_SAMPLE_BRANCH_COUNTERS adds to each branch. It packs a small counter for each
/// event of the group that asked for one, which says how often that occurred since the last branch.
class BranchCounters {
 public:
  BranchCounters() = default;
  /// Those in the samples of this event.
  BranchCounters(const Recording& recording, const RecordedEvent& event);

  [[nodiscard]] bool empty() const { return names_.empty(); }
  /// The events, by slot.
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  /// A counter stays at this value.
  [[nodiscard]] u64 highest() const { return (u64{1} << width_) - 1; }
  [[nodiscard]] u64 count(const Sample& sample, size_t branch, size_t slot) const {
    return sample.branch_counters[branch] >> (slot * width_) & highest();
  }

 private:
  std::vector<std::string> names_;
  unsigned width_ = 0;
};

}  // namespace reperf
