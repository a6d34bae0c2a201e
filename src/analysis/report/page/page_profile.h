#pragma once

#include <vector>

#include <optional>
#include "analysis/report/call_tree.h"
#include "analysis/report/threads/state_tracks.h"
#include "analysis/report/threads/thread_list.h"

namespace reperf {

/// Slots of time for sums that have no single samples.
struct PagePeriods {
  /// Its labels' numbers are times on the axis. Null if the sums are of all the time.
  const Key* key = nullptr;
  TimeAxis axis;
  u32 slots = 1;

  static constexpr u32 kMostSlots = 240;
};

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
    /// An index into `threads`.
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
  /// The heaviest threads, and after those `single_threads` the rest in groups without a tid. A
  /// group has a pid if a single thread has it, and a name if that is among the heaviest. So each
  /// process and command that is named here can be summed whole.
  std::vector<ThreadList::Thread> threads;
  u32 single_threads = 0;
  /// The time is cut into this many slots of whole nanoseconds; 1 if the profile has no times.
  u32 slots = 1;
  TimeAxis axis;
  Weights stacks;
  Weights instructions;
  /// The first wall-clock event with times, with a track for each single thread and one for the
  /// rest.
  std::optional<EventIndex> tracked_event;
  std::vector<StateTrack> tracks;
  /// For sums, these stand in for `threads`: each distinct set of the keys' texts.
  std::vector<const Key*> label_keys;
  std::vector<std::vector<std::string_view>> label_texts;

  /// The profile has been projected, and has the times of all its samples or of none.
  /// `annotated` are the functions whose instructions get weights.
  PageProfile(const Profile& profile, std::span<const PlaceId> annotated);
  /// For sums without threads, such as a store's. The profile must outlive it.
  PageProfile(const Profile& profile, const PagePeriods& periods);
};

}  // namespace reperf
