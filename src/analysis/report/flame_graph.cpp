#include "analysis/report/flame_graph.h"

#include <algorithm>

namespace reperf {
namespace {

/// A box for each of the tree's nodes, without its offset.
std::vector<FlameBox> weigh_flame_nodes(const Profile& profile, const FlatTree& tree,
                                        EventIndex event, std::optional<EventIndex> other) {
  std::vector<FlameBox> all(tree.nodes.size());
  for (size_t index = 0; index < profile.stacks.size(); ++index) {
    const Stack& stack = profile.stacks[index];
    FlameBox& box = all[tree.node_of_stack[index]];
    if (stack.origin.event == event) box.weight += stack.weight;
    if (stack.origin.event == other) box.other += stack.weight;
  }
  for (size_t node = 1; node < all.size(); ++node) {
    all[node].frame = tree.nodes[node].frame;
    all[node].depth = all[tree.nodes[node].parent].depth + 1;
  }
  for (size_t node = all.size() - 1; node > 0; --node) {
    all[tree.nodes[node].parent].weight += all[node].weight;
    all[tree.nodes[node].parent].other += all[node].other;
  }
  return all;
}

}  // namespace

FlameGraph::FlameGraph(const Profile& profile, const FlatTree& tree, EventIndex event,
                       std::optional<EventIndex> other) {
  std::vector<FlameBox> all = weigh_flame_nodes(profile, tree, event, other);
  std::vector<u32> shown;
  for (u32 node = 1; node < all.size(); ++node) {
    const u64 period = all[node].weight.period;
    if (period == 0) continue;
    if (period < all[0].weight.period / kFinestPart) {
      ++too_narrow;
    } else if (all[node].depth >= kMostRows) {
      ++too_deep;
    } else {
      shown.push_back(node);
    }
  }
  const auto name_of = [&](u32 node) {
    return profile.name_or_address(profile.place(all[node].frame));
  };
  // A parent is at least as heavy as its child, and comes before it, so it is never dropped first.
  std::ranges::stable_sort(shown, std::greater(),
                           [&](u32 node) { return all[node].weight.period; });
  too_narrow += shown.size() - std::min(shown.size(), kMostBoxes);
  shown.resize(std::min(shown.size(), kMostBoxes));
  std::ranges::sort(shown, {}, [&](u32 node) {
    return std::tuple(tree.nodes[node].parent, name_of(node), all[node].frame);
  });

  boxes.push_back(all[0]);
  rows = 1;
  u32 parent = 0;
  u64 offset = 0;
  for (const u32 node : shown) {
    if (std::exchange(parent, tree.nodes[node].parent) != tree.nodes[node].parent)
      offset = all[parent].offset;
    all[node].offset = std::exchange(offset, offset + all[node].weight.period);
    boxes.push_back(all[node]);
    rows = std::max(rows, all[node].depth + 1);
  }
}

FlameChange::FlameChange(const Comparison& comparison, std::array<Weight, 2> weights) {
  for (size_t side = 0; side < 2; ++side) {
    if (comparison.lasts[side]) weights[side] = as_clock_ticks(weights[side]);
  }
  const ComparedRow row{{}, weights};
  const auto figure = [&](size_t side) {
    return comparison.unit ? static_cast<double>(weights[side].period)
                           : comparison.share(row, side);
  };
  if (const double larger = std::max(figure(0), figure(1)); larger > 0)
    strength = (figure(1) - figure(0)) / larger;
  is_noise = strength == 0 ||
             (comparison.unit ? is_weight_noise(weights) : comparison.is_share_noise(row));
}

}  // namespace reperf
