#include "analysis/report/call_tree.h"

#include <absl/container/flat_hash_map.h>

namespace reperf {
namespace {

constexpr PlaceId kEnded{~u32{0}};

/// A walk along one chain, with all that is needed close at hand.
struct Walk {
  /// An index into the profile's frames.
  u32 position;
  u32 frames_left;
  PlaceId frame;
  Weight weight;
};

class TreeBuilder {
 public:
  TreeBuilder(const Profile& profile, ChainOrder order, u64 min_period)
      : profile_(profile), order_(order), min_period_(min_period) {}

  [[nodiscard]] Walk start(const ChainTail& tail) const {
    const Stack& stack = profile_.stacks[tail.stack];
    const u32 left = stack.frame_count - tail.start;
    const u32 position = stack.first_frame + (order_ == ChainOrder::callee ? tail.start : left - 1);
    return {position, left, left > 0 ? profile_.frames[position] : kEnded, stack.weight};
  }

  /// Gives the node a child for each frame that the walks go on with.
  void branch(CallNode& node, std::vector<Walk> walks) const {
    for (auto& [total, own_walks] : split(std::move(walks), node.own))
      grow(node.children.emplace_back(CallNode{.total = total}), std::move(own_walks));
    std::sort(node.children.begin(), node.children.end(),
              [&](const CallNode& a, const CallNode& b) {
                if (a.total.period != b.total.period) return a.total.period > b.total.period;
                return place_before(profile_.place(a.frames[0]), profile_.place(b.frames[0]));
              });
  }

 private:
  struct Branch {
    Weight total;
    std::vector<Walk> walks;
  };

  /// The branches that are heavy enough. Walks that have ended count in `ended`.
  [[nodiscard]] std::vector<Branch> split(std::vector<Walk> walks, Weight& ended) const {
    struct Sum {
      Weight weight;
      u32 walks = 0;
      u32 branch = 0;
    };
    absl::flat_hash_map<PlaceId, Sum> sums;
    for (const Walk& walk : walks) {
      Sum& sum = sums[walk.frame];
      sum.weight += walk.weight;
      ++sum.walks;
    }
    std::vector<Branch> branches;
    for (auto& [frame, sum] : sums) {
      if (frame == kEnded) ended = sum.weight;
      if (frame == kEnded || sum.weight.period < min_period_) continue;
      branches.emplace_back(Branch{sum.weight}).walks.reserve(sum.walks);
      sum.branch = static_cast<u32>(branches.size());
    }
    for (const Walk& walk : walks) {
      if (const u32 branch = sums.find(walk.frame)->second.branch; branch > 0)
        branches[branch - 1].walks.push_back(walk);
    }
    walks = std::vector<Walk>();
    return branches;
  }

  /// Returns whether they all go on with the same frame.
  bool advance(std::span<Walk> walks) const {
    bool alike = true;
    for (Walk& walk : walks) {
      order_ == ChainOrder::callee ? ++walk.position : --walk.position;
      walk.frame = --walk.frames_left > 0 ? profile_.frames[walk.position] : kEnded;
      alike &= walk.frame == walks.front().frame;
    }
    return alike && walks.front().frame != kEnded;
  }

  void grow(CallNode& node, std::vector<Walk> walks) const {
    do {
      node.frames.push_back(walks.front().frame);
    } while (advance(walks));
    branch(node, std::move(walks));
  }

  const Profile& profile_;
  ChainOrder order_;
  u64 min_period_;
};

}  // namespace

std::vector<CallNode> build_call_tree(const Profile& profile, std::span<const ChainTail> tails,
                                      ChainOrder order, u64 min_period) {
  const TreeBuilder builder(profile, order, min_period);
  std::vector<Walk> walks;
  walks.reserve(tails.size());
  for (const ChainTail& tail : tails) walks.push_back(builder.start(tail));
  CallNode root;
  builder.branch(root, std::move(walks));
  return std::move(root.children);
}

}  // namespace reperf
