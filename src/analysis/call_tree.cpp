#include "analysis/call_tree.h"

namespace reperf {
namespace {

constexpr PlaceId kEnded{~u32{0}};

class TreeBuilder {
 public:
  TreeBuilder(const Profile& profile, ChainOrder order, u64 min_period)
      : profile_(profile), order_(order), min_period_(min_period) {}

  /// Moves the tails on by some frames. Returns whether they all go on with the same one.
  bool advance(std::span<ChainTail> tails, u32 frames) const {
    bool alike = true;
    for (ChainTail& tail : tails) {
      const OrderedChain chain(profile_.chain(profile_.stacks[tail.stack]), order_);
      tail.start += frames;
      tail.next = tail.start < chain.size() ? chain[tail.start] : kEnded;
      alike = alike && tail.next != kEnded && tail.next == tails.front().next;
    }
    return alike;
  }

  /// Gives the node a child for each frame that the tails go on with.
  void branch(CallNode& node, std::span<ChainTail> tails) const {
    std::sort(tails.begin(), tails.end(), [](ChainTail a, ChainTail b) { return a.next < b.next; });
    while (!tails.empty()) {
      const PlaceId frame = tails.front().next;
      Weight total;
      size_t count = 0;
      for (; count < tails.size() && tails[count].next == frame; ++count) {
        total += profile_.stacks[tails[count].stack].weight;
      }
      if (frame == kEnded) {
        node.own = total;
      } else if (total.period >= min_period_) {
        grow(node.children.emplace_back(CallNode{.total = total}), tails.first(count));
      }
      tails = tails.subspan(count);
    }
    std::sort(node.children.begin(), node.children.end(),
              [&](const CallNode& a, const CallNode& b) {
                if (a.total.period != b.total.period) return a.total.period > b.total.period;
                return place_before(profile_.place(a.frames[0]), profile_.place(b.frames[0]));
              });
  }

 private:
  void grow(CallNode& node, std::span<ChainTail> tails) const {
    do {
      node.frames.push_back(tails.front().next);
    } while (advance(tails, 1));
    branch(node, tails);
  }

  const Profile& profile_;
  ChainOrder order_;
  u64 min_period_;
};

}  // namespace

std::vector<CallNode> build_call_tree(const Profile& profile, std::span<ChainTail> tails,
                                      ChainOrder order, u64 min_period) {
  const TreeBuilder builder(profile, order, min_period);
  CallNode root;
  builder.advance(tails, 0);
  builder.branch(root, tails);
  return std::move(root.children);
}

}  // namespace reperf
