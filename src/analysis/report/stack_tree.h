#pragma once

#include <functional>
#include "analysis/profile/named_profile.h"

namespace reperf {

/// A profile's stacks with their common callers shared. Parents come before their children, and
/// the order depends only on the profile's contents.
struct StackTree {
  struct Node {
    u32 parent;
    u32 function;
  };

  /// The root, which is the first node, has no function; nor has a node for merged frames.
  static constexpr u32 kNoFunction = ~u32{0};

  std::vector<Node> nodes{{0, kNoFunction}};
  /// Where each of the profile's stacks ends.
  std::vector<u32> node_of_stack;

  explicit StackTree(const NamedProfile& profile);

  /// Replaces the nodes with fewer samples than this by one below each parent that remains.
  void merge_lighter_than(const NamedProfile& profile, u64 samples);
};

/// The stacks' indexes, by their chains and then by thread and event.
std::vector<u32> stacks_in_order(const NamedProfile& profile);

}  // namespace reperf
