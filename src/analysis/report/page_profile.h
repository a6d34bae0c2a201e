#pragma once

#include <vector>

#include <optional>
#include "analysis/report/call_tree.h"
#include "analysis/report/state_tracks.h"
#include "analysis/report/thread_list.h"

namespace reperf {

/// A profile as a web page holds it: the whole call tree, and its weights by event, thread and
/// time. Nothing is merged, so whatever the page sums is exactly what a report of the same samples
/// says.
struct PageProfile {
  /// The weight in one slot of time. A wall-clock sample is counted where it starts, and its period
  /// is shared among the slots that it lasts through.
  struct Cell {
    u32 slot;
    Weight weight;
  };
  /// Samples that differ only in their times.
  struct Series {
    /// For stacks: a node of the tree, and the sampled function. For instructions: the offset in
    /// the function, and the function.
    u32 position;
    PlaceId function;
    EventIndex event;
    /// An index into `threads`, or their number for all the others.
    u32 thread;
    ThreadState state;

    auto operator<=>(const Series&) const = default;
  };
  struct Weights {
    /// In order.
    std::vector<Series> series;
    /// Where the cells of each end.
    std::vector<size_t> ends;
    LargeVector<Cell> cells;
  };

  FlatTree tree;
  ThreadList all_threads;
  /// The heaviest of those, which can be chosen on their own.
  std::vector<u32> threads;
  /// The time is cut into this many slots; 1 if the profile has no times.
  u32 slots = 1;
  u64 nanos = 0;
  Weights stacks;
  Weights instructions;
  /// The first wall-clock event with times, and its track for each value of `Series::thread`.
  std::optional<EventIndex> tracked_event;
  std::vector<StateTrack> tracks;

  /// The profile has been projected, and has the times of all its samples or of none.
  /// `annotated` are the functions whose instructions get weights.
  PageProfile(const Profile& profile, std::span<const PlaceId> annotated);
};

}  // namespace reperf
