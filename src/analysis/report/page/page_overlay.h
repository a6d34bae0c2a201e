#pragma once

#include "analysis/report/table/comparison.h"

namespace reperf {

/// What a page needs to know of an overlay besides its profile.
struct PageComparison {
  /// An event of both recordings.
  struct Pair {
    std::string name;
    /// Its two weights count the same thing, so that more than shares can be compared.
    bool has_amounts = false;
    /// Its samples are waits, which the tests of noise count by their length.
    bool lasts = false;
    /// Of each run: what the filters left out, if shares are of that too.
    std::array<Weight, 2> left_out;
  };

  /// Pair n is the profile's events 2n, before, and 2n + 1, after.
  std::vector<Pair> pairs;
  /// What the frames' names and modules stand for. The second is empty if they have no modules.
  std::string name_heading;
  std::string module_heading;
  /// The table has only the rows of the older recording.
  bool baseline_only = false;
  /// What the table is ordered by at first.
  DiffMeasure measure = DiffMeasure::absolute_delta;
};

/// Two profiles as one, with every event that they have in common. Its frames are told apart by
/// the keys and nothing else, so that those in which samples end are the rows of `diff`.
struct PageOverlay {
  Profile profile;
  PageComparison comparison;

  /// The arguments are as for `overlay`, and there is at least one comparison.
  PageOverlay(Profile older, Profile newer, std::span<const Comparison> comparisons,
              const SortKeys& keys);
};

}  // namespace reperf
