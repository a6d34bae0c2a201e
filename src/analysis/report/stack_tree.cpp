#include "analysis/report/stack_tree.h"

#include <algorithm>
#include <numeric>

namespace reperf {
std::vector<u32> stacks_in_order(const NamedProfile& profile) {
  std::vector<u32> order(profile.stacks.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](u32 left, u32 right) {
    const NamedProfile::Stack& a = profile.stacks[left];
    const NamedProfile::Stack& b = profile.stacks[right];
    const auto here = profile.chain(a);
    const auto there = profile.chain(b);
    const auto chains = std::lexicographical_compare_three_way(here.begin(), here.end(),
                                                               there.begin(), there.end());
    return std::is_neq(chains) ? std::is_lt(chains)
                               : std::tie(a.thread, a.event) < std::tie(b.thread, b.event);
  });
  return order;
}

StackTree::StackTree(const NamedProfile& profile) : node_of_stack(profile.stacks.size()) {
  std::vector<u32> path;
  for (const u32 index : stacks_in_order(profile)) {
    const auto chain = profile.chain(profile.stacks[index]);
    size_t shared = 0;
    while (shared < std::min(path.size(), chain.size()) &&
           nodes[path[shared]].function == chain[shared])
      ++shared;
    path.resize(shared);
    for (const u32 function : chain.subspan(shared)) {
      nodes.push_back({path.empty() ? 0 : path.back(), function});
      path.push_back(static_cast<u32>(nodes.size() - 1));
    }
    node_of_stack[index] = path.back();
  }
}

void StackTree::merge_lighter_than(const NamedProfile& profile, u64 samples) {
  std::vector<u64> totals(nodes.size());
  for (size_t stack = 0; stack < node_of_stack.size(); ++stack)
    totals[node_of_stack[stack]] += profile.stacks[stack].weight.samples;
  for (size_t node = nodes.size() - 1; node > 0; --node) totals[nodes[node].parent] += totals[node];

  std::vector<Node> kept{nodes[0]};
  std::vector<u32> places(nodes.size());
  std::vector<u32> merged_child(nodes.size());
  for (size_t node = 1; node < nodes.size(); ++node) {
    const u32 parent = places[nodes[node].parent];
    const bool light = totals[node] < samples || nodes[node].function == kNoFunction;
    if (parent != 0 && kept[parent].function == kNoFunction) {
      places[node] = parent;
    } else if (light && merged_child[parent] != 0) {
      places[node] = merged_child[parent];
    } else {
      places[node] = static_cast<u32>(kept.size());
      kept.push_back({parent, light ? kNoFunction : nodes[node].function});
      if (light) merged_child[parent] = places[node];
    }
  }
  nodes = std::move(kept);
  for (u32& node : node_of_stack) node = places[node];
}

}  // namespace reperf
