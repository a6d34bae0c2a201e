#include "analysis/report/call_tree.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

namespace reperf {
namespace {

constexpr PlaceId kEnded{~u32{0}};

struct FrameSum {
  PlaceId frame;
  Weight weight;
  u32 cursors = 0;
  /// The child's index plus one; 0 if the frame gets none.
  u32 child = 0;
};

/// Sums by frame. Most nodes have few children, which a search finds faster than a hash table.
class FrameSums {
 public:
  FrameSum& operator[](PlaceId frame) {
    if (sums.size() <= kFew) {
      const auto found = std::ranges::find(sums, frame, &FrameSum::frame);
      if (found != sums.end()) return *found;
      if (sums.size() < kFew) return sums.emplace_back(FrameSum{frame});
      for (u32 index = 0; index < kFew; ++index) indexes_[sums[index].frame] = index;
    }
    const auto [index, added] = indexes_.try_emplace(frame, static_cast<u32>(sums.size()));
    return added ? sums.emplace_back(FrameSum{frame}) : sums[index->second];
  }

  std::vector<FrameSum> sums;

 private:
  static constexpr size_t kFew = 8;

  absl::flat_hash_map<PlaceId, u32> indexes_;
};

/// The node has just made a step.
void add_children(const CallTree& tree, CallTree::Node node, u64 min_period, CallNode& parent) {
  const auto on_end = [&](const CallTree::Cursor& cursor) { parent.own += cursor.weight; };
  for (CallTree::Node& child : tree.split(std::move(node), min_period, on_end)) {
    CallNode& run = parent.children.emplace_back(CallNode{.total = child.total});
    do {
      run.frames.push_back(child.frame);
      if (const auto counts = tree.count_branches(child)) run.counts.push_back(*counts);
    } while (tree.step(child));
    add_children(tree, std::move(child), min_period, run);
  }
}

}  // namespace

CallTree::Node CallTree::root(std::span<const StackPart> tails) const {
  Node node;
  node.cursors.reserve(tails.size());
  for (const StackPart& tail : tails) {
    const Stack& stack = stacks_.stacks[tail.stack];
    const u32 frames = stack.frame_count - tail.start;
    const u32 before = stack.first_frame + (order_ == ChainOrder::callee ? tail.start - 1 : frames);
    node.cursors.push_back({tail.stack, before, frames + 1, kEnded, stack.weight});
    node.total += stack.weight;
  }
  return node;
}

bool CallTree::step(Node& node) const {
  if (node.cursors.empty()) return false;
  bool alike = true;
  for (Cursor& cursor : node.cursors) {
    order_ == ChainOrder::callee ? ++cursor.position : --cursor.position;
    cursor.frame = --cursor.frames_left > 0 ? stacks_.frames[cursor.position] : kEnded;
    alike &= cursor.frame == node.cursors.front().frame;
  }
  node.frame = node.cursors.front().frame;
  return alike && node.frame != kEnded;
}

std::vector<CallTree::Node> CallTree::split(Node node, u64 min_period, const OnEnd& on_end) const {
  FrameSums by_frame;
  for (const Cursor& cursor : node.cursors) {
    if (cursor.frame == kEnded) {
      on_end(cursor);
      continue;
    }
    FrameSum& sum = by_frame[cursor.frame];
    sum.weight += cursor.weight;
    ++sum.cursors;
  }
  std::vector<Node> children;
  for (FrameSum& sum : by_frame.sums) {
    if (sum.weight.period < min_period) continue;
    children.emplace_back(Node{sum.frame, sum.weight}).cursors.reserve(sum.cursors);
    sum.child = static_cast<u32>(children.size());
  }
  for (const Cursor& cursor : node.cursors) {
    const u32 child = cursor.frame != kEnded ? by_frame[cursor.frame].child : 0;
    if (child > 0) children[child - 1].cursors.push_back(cursor);
  }
  // A parameter may live until the end of the caller's statement, which is a loop over the
  // children.
  node.cursors = std::vector<Cursor>();
  std::sort(children.begin(), children.end(), [&](const Node& a, const Node& b) {
    if (a.total.period != b.total.period) return a.total.period > b.total.period;
    return stacks_.place(a.frame) < stacks_.place(b.frame);
  });
  return children;
}

std::optional<BranchCounts> CallTree::count_branches(const Node& node) const {
  if (stacks_.outcomes.empty()) return std::nullopt;
  BranchCounts counts;
  for (const Cursor& cursor : node.cursors)
    counts.add(stacks_.outcomes[cursor.position], cursor.weight.samples);
  return counts;
}

std::vector<CallNode> heavy_branches(const StackSet& stacks, std::span<const StackPart> tails,
                                     ChainOrder order, u64 min_period) {
  const CallTree tree(stacks, order);
  CallTree::Node root = tree.root(tails);
  tree.step(root);
  CallNode top;
  add_children(tree, std::move(root), min_period, top);
  return std::move(top.children);
}

FlatTree::FlatTree(const StackSet& stacks) : node_of_stack(stacks.stacks.size()) {
  const CallTree tree(stacks, ChainOrder::caller);
  std::vector<StackPart> tails(stacks.stacks.size());
  for (u32 stack = 0; stack < tails.size(); ++stack) tails[stack].stack = stack;

  std::vector<std::pair<u32, CallTree::Node>> pending;
  const auto descend = [&](CallTree::Node node) {
    const auto last = [&] { return static_cast<u32>(nodes.size() - 1); };
    while (tree.step(node)) nodes.push_back({last(), node.frame});
    auto children = tree.split(std::move(node), 0, [&](const CallTree::Cursor& cursor) {
      node_of_stack[cursor.stack] = last();
    });
    for (auto child = children.rbegin(); child != children.rend(); ++child)
      pending.emplace_back(last(), std::move(*child));
  };
  descend(tree.root(tails));
  while (!pending.empty()) {
    auto [parent, node] = std::move(pending.back());
    pending.pop_back();
    nodes.push_back({parent, node.frame});
    descend(std::move(node));
  }
}

}  // namespace reperf
