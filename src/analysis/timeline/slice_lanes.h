#pragma once

#include <vector>

#include "base/types.h"

namespace reperf {

/// Shares one thread's slices out among lanes, so that those of a lane nest.
///
/// A viewer sorts beginnings and ends by time, keeps the order of equal times, and closes the
/// latest open slice at each end. So a slice fits a lane if it lies apart from the earlier ones or
/// around them, and does not meet one at an end where their order would be the wrong one.
class SliceLanes {
 public:
  /// Returns a lane that the slice fits, the first if it can. Slices mostly come in the order of
  /// their ends.
  size_t place(Timestamp start, Timestamp end);

 private:
  struct Stretch {
    Timestamp start;
    Timestamp end;
  };
  /// Its outermost slices, in order. The oldest are merged, which bounds the memory.
  using Lane = std::vector<Stretch>;

  static bool add_to(Lane& lane, Stretch slice);

  std::vector<Lane> lanes_;
  size_t last_ = 0;
};

}  // namespace reperf
