#pragma once

#include "analysis/report/call_tree.h"
#include "analysis/report/thread_list.h"

namespace reperf {

/// A profile cut down to what a web page can hold: a tree, and its weights by thread and time.
struct PageProfile {
  struct Cell {
    u32 node;
    u32 event;
    u32 thread;
    u32 slot;
    Weight weight;
  };

  /// The frame of a node for merged frames.
  static constexpr PlaceId kMerged{~u32{0}};

  FlatTree tree;
  ThreadList all_threads;
  /// In order.
  std::vector<Cell> cells;
  /// The profile's threads that have cells of their own; a cell's thread is an index into these,
  /// or their number for all the others.
  std::vector<u32> threads;
  /// The time is cut into this many slots; 1 if the profile has no times.
  u32 slots = 1;
  u64 nanos = 0;
  /// Frames with fewer samples than this were merged; 0 if none were.
  u64 merged_below = 0;

  explicit PageProfile(const Profile& profile);
};

}  // namespace reperf
