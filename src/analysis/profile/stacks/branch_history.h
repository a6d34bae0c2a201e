#pragma once

#include <absl/container/flat_hash_map.h>

#include "analysis/profile/stacks/stack_table.h"
#include "reading/samples/sample_reader.h"

namespace reperf {

/// Makes a chain of the way by which a thread came to its sample (perf's --branch-history):
///
///     the sample, the last branch's target, its source, the branch before..., then the callers
///
/// A loop shows once, however often it ran, and a caller is left out if its call is among the
/// branches. Frames are lines, or else instructions. Each worker has its own.
class BranchHistory {
 public:
  /// Latest first. The places are synthetic frames of the table, and last until the next call.
  std::span<const Place> of(SampleReader& reader, StackTable& table);

  /// Must be called before the session's history changes.
  void forget_places() { known_.clear(); }

 private:
  struct Step {
    Address from;
    Address to;
    /// Among the sample's branches.
    size_t index;

    bool operator==(const Step& other) const { return from == other.from && to == other.to; }
  };

  void list_steps(SampleReader& reader, size_t most);
  void add_callers(SampleReader& reader, StackTable& table);
  void add(SampleReader& reader, StackTable& table, Frame frame);

  std::vector<Step> steps_;
  std::vector<Place> places_;
  absl::flat_hash_map<std::tuple<const Binary*, u64, bool>, Place> known_;
};

/// While histories are summed, the place of a branch's source also holds its outcome. This moves
/// those to `outcomes`, so that a line is one place again.
void separate_outcomes(Profile& profile);

}  // namespace reperf
