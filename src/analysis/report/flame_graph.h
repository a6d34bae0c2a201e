#pragma once

#include "analysis/report/call_tree.h"
#include "analysis/report/table/comparison.h"

namespace reperf {

/// A frame with all the stacks that pass through it.
struct FlameBox {
  /// The root is at depth 0, and has no frame.
  PlaceId frame{};
  u32 depth = 0;
  /// The periods of what lies to its left.
  u64 offset = 0;
  Weight weight;
  /// The same stacks in the event that it is compared with.
  Weight other;
};

/// As much of one event's call tree as a picture has room for, however large the profile is.
struct FlameGraph {
  static constexpr size_t kMostBoxes = 4000;
  static constexpr u32 kMostRows = 128;
  /// No box is narrower than the root divided by this.
  static constexpr u64 kFinestPart = 2000;

  /// The root is the first. Callees are in the order of their names, so that two runs look alike.
  std::vector<FlameBox> boxes;
  u32 rows = 0;
  u64 too_narrow = 0;
  u64 too_deep = 0;

  /// The profile's places are sorted.
  FlameGraph(const Profile& profile, const FlatTree& tree, EventIndex event,
             std::optional<EventIndex> other = {});
};

/// What became of a frame from one run to the next.
struct FlameChange {
  /// From -1 for a frame that has gone to 1 for a new one.
  double strength = 0;
  bool is_noise = false;

  /// Amounts are compared if the events have one unit, and otherwise shares.
  FlameChange(const Comparison& comparison, std::array<Weight, 2> weights);
};

}  // namespace reperf
