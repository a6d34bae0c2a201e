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
  const auto on_end = [&](const CallTree::Cursor& cursor) { parent.own += tree.weight_of(cursor); };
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
    node.cursors.push_back({tail.stack, before, frames + 1, kEnded});
    node.total += stack.weight;
  }
  return node;
}

bool CallTree::step(Node& node) const {
  if (node.cursors.empty()) return false;
  bool alike = true;
  const u32 stride = order_ == ChainOrder::callee ? 1 : ~u32{0};
  const PlaceId* const frames = stacks_.frames.empty() ? &kEnded : stacks_.frames.data();
  const Cursor& first = node.cursors.front();
  node.frame = first.frames_left > 1 ? frames[first.position + stride] : kEnded;
  for (Cursor& cursor : node.cursors) {
    // Without a branch, so that the loads overlap. kEnded has all bits set.
    const u32 has_ended = --cursor.frames_left == 0 ? ~u32{0} : 0;
    cursor.position += stride;
    cursor.frame = PlaceId{raw(frames[cursor.position & ~has_ended]) | has_ended};
    alike &= cursor.frame == node.frame;
  }
  return alike && node.frame != kEnded;
}

std::vector<CallTree::Node> CallTree::split(Node node, u64 min_period, const OnEnd& on_end) const {
  if (node.cursors.empty()) return {};
  // Most chains usually go on alike. They keep the node's list, and only the others are looked up.
  std::vector<Cursor>& cursors = node.cursors;
  const PlaceId middle = cursors[cursors.size() / 2].frame;
  const PlaceId usual =
      cursors.front().frame == cursors.back().frame ? cursors.front().frame : middle;
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): a vector would clear it first
  const auto room = std::make_unique_for_overwrite<Cursor[]>(cursors.size());
  const PlaceId kept = usual != kEnded ? usual : PlaceId{raw(kEnded) - 1};
  size_t alike = 0;
  size_t unlike = 0;
  for (const Cursor& cursor : cursors) {
    // Without a branch, which could not be predicted.
    const auto is_usual = static_cast<size_t>(cursor.frame == kept);
    std::memcpy(&room[unlike], &cursor, sizeof cursor);
    std::memmove(&cursors[alike], &cursor, sizeof cursor);
    alike += is_usual;
    unlike += 1 - is_usual;
  }

  FrameSums by_frame;
  std::vector<u32> sum_of(unlike);
  const std::span<const Cursor> others = {room.get(), unlike};
  for (size_t at = 0; at < others.size(); ++at) {
    constexpr size_t kAhead = 8;
    __builtin_prefetch(&weight_of(others[std::min(at + kAhead, others.size() - 1)]));
    const Weight& weight = weight_of(others[at]);
    node.total.samples -= weight.samples;
    node.total.period -= weight.period;
    FrameSum& sum = by_frame[others[at].frame];
    sum.weight += weight;
    ++sum.cursors;
    sum_of[at] = static_cast<u32>(&sum - by_frame.sums.data());
  }
  std::vector<Node> children;
  for (FrameSum& sum : by_frame.sums) {
    if (sum.frame == kEnded || sum.weight.period < min_period) continue;
    children.emplace_back(Node{sum.frame, sum.weight}).cursors.reserve(sum.cursors);
    sum.child = static_cast<u32>(children.size());
  }
  for (size_t at = 0; at < others.size(); ++at) {
    if (const u32 child = by_frame.sums[sum_of[at]].child; child > 0) {
      children[child - 1].cursors.push_back(others[at]);
    } else if (others[at].frame == kEnded) {
      on_end(others[at]);
    }
  }
  if (alike > 0 && node.total.period >= min_period) {
    cursors.resize(alike);
    if (alike < cursors.capacity() / 4) cursors.shrink_to_fit();
    children.push_back({usual, node.total, std::move(cursors)});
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
    counts.add(stacks_.outcomes[cursor.position], weight_of(cursor).samples);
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
