#pragma once

#include <vector>

#include "analysis/profile/profile.h"

namespace reperf {

/// Which end of a call chain comes first.
enum class ChainOrder : u8 { caller, callee };

/// A stack's call chain from some frame on, counting in the chosen order.
struct ChainTail {
  u32 stack;
  u32 start;
};

/// A run of frames that all the chains through it share.
struct CallNode {
  std::vector<PlaceId> frames;
  /// The chains that pass through, and those that end here.
  Weight total;
  Weight own;
  /// Heaviest first.
  std::vector<CallNode> children;
};

/// A call chain in the chosen order.
class OrderedChain {
 public:
  OrderedChain(std::span<const PlaceId> innermost_first, ChainOrder order)
      : frames_(innermost_first), order_(order) {}

  [[nodiscard]] size_t size() const { return frames_.size(); }
  PlaceId operator[](size_t index) const {
    return frames_[order_ == ChainOrder::callee ? index : frames_.size() - 1 - index];
  }

 private:
  std::span<const PlaceId> frames_;
  ChainOrder order_;
};

/// The top-level nodes of the tree that the tails form. Branches lighter than `min_period` are
/// never built, which is what keeps call graphs cheap.
std::vector<CallNode> build_call_tree(const Profile& profile, std::span<const ChainTail> tails,
                                      ChainOrder order, u64 min_period);

}  // namespace reperf
