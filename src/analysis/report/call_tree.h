#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "analysis/profile/profile.h"
#include "analysis/report/branch_counts.h"

namespace reperf {

/// Which end of a call chain comes first.
enum class ChainOrder : u8 { caller, callee };

/// A stack's call chain from some frame on, counting in the chosen order.
struct StackPart {
  u32 stack;
  u32 start;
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

/// The tree that call chains form, built only as far as it is looked at.
///
/// A node is just the chains that pass through it, each with a cursor. Moving the cursors on and
/// sorting the chains by their next frame gives the children. So a report never builds the branches
/// that are too light to print, and the browser only those that the user opens.
class CallTree {
 public:
  /// A place in one chain.
  struct Cursor {
    u32 stack;
    /// An index into the profile's frames.
    u32 position;
    /// This frame and those after it.
    u32 frames_left;
    PlaceId frame;
  };
  struct Node {
    PlaceId frame{};
    Weight total;
    std::vector<Cursor> cursors;
  };
  using OnEnd = std::function<void(const Cursor&)>;

  CallTree(const StackSet& stacks, ChainOrder order) : stacks_(stacks), order_(order) {}

  /// The node above the tails' first frames. It has no frame itself.
  [[nodiscard]] Node root(std::span<const StackPart> tails) const;

  /// Moves on by one frame. True if all chains go on alike: the node is then its only child.
  bool step(Node& node) const;
  /// After a step, the children with at least `min_period`, heaviest first. `on_end` gets the
  /// chains that ended before the step.
  [[nodiscard]] std::vector<Node> split(Node node, u64 min_period, const OnEnd& on_end) const;

  [[nodiscard]] const Weight& weight_of(const Cursor& cursor) const {
    return stacks_.stacks[cursor.stack].weight;
  }

  /// After a step, of the branches at the node's frame. Nothing unless the stacks have outcomes.
  [[nodiscard]] std::optional<BranchCounts> count_branches(const Node& node) const;

 private:
  const StackSet& stacks_;
  ChainOrder order_;
};

/// A run of frames that all the chains through it share.
struct CallNode {
  std::vector<PlaceId> frames;
  /// The chains that pass through, and those that end here.
  Weight total;
  Weight own;
  /// Heaviest first.
  std::vector<CallNode> children;
  /// For each frame, if the stacks have outcomes.
  std::vector<BranchCounts> counts;
};

/// The top-level nodes of the tails' tree, without branches lighter than `min_period`.
std::vector<CallNode> heavy_branches(const StackSet& stacks, std::span<const StackPart> tails,
                                     ChainOrder order, u64 min_period);

/// The whole tree of all stacks, callers first, in an order that is the same in every run.
struct FlatTree {
  struct Node {
    u32 parent;
    PlaceId frame;
  };

  /// Parents come before their children. The first is the root, which has no frame.
  std::vector<Node> nodes{{}};
  /// Where each stack ends.
  std::vector<u32> node_of_stack;

  explicit FlatTree(const StackSet& stacks);
};

}  // namespace reperf
