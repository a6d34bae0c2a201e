#include "analysis/call_tree.h"

namespace reperf {
namespace {

class TreeBuilder {
 public:
  TreeBuilder(const Profile& profile, ChainOrder order, u64 min_period)
      : profile_(profile), order_(order), min_period_(min_period) {}

  /// Groups tails, none of them empty, by their next frame.
  std::vector<CallNode> branches(std::span<ChainTail> tails) const {
    std::sort(tails.begin(), tails.end(),
              [&](ChainTail a, ChainTail b) { return next(a) < next(b); });
    std::vector<CallNode> nodes;
    while (!tails.empty()) {
      const PlaceId frame = next(tails.front());
      Weight total;
      size_t count = 0;
      for (; count < tails.size() && next(tails[count]) == frame; ++count)
        total += weight(tails[count]);
      if (total.period >= min_period_) nodes.push_back(node(tails.first(count), total));
      tails = tails.subspan(count);
    }
    std::sort(nodes.begin(), nodes.end(), [&](const CallNode& a, const CallNode& b) {
      if (a.total.period != b.total.period) return a.total.period > b.total.period;
      return place_before(profile_.place(a.frames[0]), profile_.place(b.frames[0]));
    });
    return nodes;
  }

  [[nodiscard]] bool has_more(ChainTail tail) const {
    return tail.start < profile_.stacks[tail.stack].frame_count;
  }

 private:
  [[nodiscard]] CallNode node(std::span<ChainTail> tails, const Weight& total) const {
    CallNode result{.total = total};
    const auto continues_alike = [&](ChainTail tail) {
      return has_more(tail) && next(tail) == next(tails.front());
    };
    do {
      result.frames.push_back(next(tails.front()));
      for (ChainTail& tail : tails) ++tail.start;
    } while (std::all_of(tails.begin(), tails.end(), continues_alike));

    const auto ended =
        std::partition(tails.begin(), tails.end(), [&](ChainTail tail) { return has_more(tail); });
    for (auto tail = ended; tail != tails.end(); ++tail) result.own += weight(*tail);
    result.children = branches({tails.begin(), ended});
    return result;
  }

  [[nodiscard]] PlaceId next(ChainTail tail) const {
    return OrderedChain(profile_.chain(profile_.stacks[tail.stack]), order_)[tail.start];
  }
  [[nodiscard]] const Weight& weight(ChainTail tail) const {
    return profile_.stacks[tail.stack].weight;
  }

  const Profile& profile_;
  ChainOrder order_;
  u64 min_period_;
};

}  // namespace

std::vector<CallNode> build_call_tree(const Profile& profile, std::span<ChainTail> tails,
                                      ChainOrder order, u64 min_period) {
  const TreeBuilder builder(profile, order, min_period);
  const auto empty = std::partition(tails.begin(), tails.end(),
                                    [&](ChainTail tail) { return builder.has_more(tail); });
  return builder.branches({tails.begin(), empty});
}

}  // namespace reperf
