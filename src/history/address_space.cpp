#include "history/address_space.h"

#include <absl/hash/hash.h>

namespace reperf {
namespace {

/// Treap operations that copy every node on their way that another tree can see.
class TreeEditor {
 public:
  TreeEditor(RegionStore& store, u32 owner) : store_(store), owner_(owner) {}

  /// The regions that start below `address`, and the rest.
  std::pair<RegionNode*, RegionNode*> split(RegionNode* node, Address address) {
    if (node == nullptr) return {};
    node = store_.writable(node, owner_);
    if (node->region.start < address) {
      const auto [below, rest] = split(node->right, address);
      node->right = below;
      return {node, rest};
    }
    const auto [below, rest] = split(node->left, address);
    node->left = rest;
    return {below, node};
  }

  RegionNode* join(RegionNode* low, RegionNode* high) {
    if (low == nullptr || high == nullptr) return low != nullptr ? low : high;
    if (low->priority > high->priority) {
      low = store_.writable(low, owner_);
      low->right = join(low->right, high);
      return low;
    }
    high = store_.writable(high, owner_);
    high->left = join(low, high->left);
    return high;
  }

  RegionNode* append(RegionNode* tree, const Region& region) {
    return region.start < region.end ? join(tree, store_.make(region, owner_)) : tree;
  }

 private:
  RegionStore& store_;
  u32 owner_;
};

bool overlaps_any(const RegionNode* node, const Region& region) {
  while (node != nullptr &&
         (region.end <= node->region.start || node->region.end <= region.start)) {
    node = region.end <= node->region.start ? node->left : node->right;
  }
  return node != nullptr;
}

}  // namespace

RegionNode* RegionStore::make(const Region& region, u32 owner) {
  // Abseil seeds its hash anew in each run, so no file can be built to unbalance the tree.
  const auto priority = static_cast<u32>(absl::HashOf(nodes_.size()));
  return &nodes_.emplace_back(RegionNode{.region = region, .priority = priority, .owner = owner});
}

RegionNode* RegionStore::writable(RegionNode* node, u32 owner) {
  if (node->owner == owner) return node;
  RegionNode& copy = nodes_.emplace_back(*node);
  copy.owner = owner;
  return &copy;
}

void AddressSpace::map(RegionStore& store, const Region& region) {
  if (region.end <= region.start) return;
  if (versions_.latest() == nullptr) restart(store, nullptr, RecordTime{});
  RegionNode* root = *versions_.latest();
  if (overlaps_any(root, region)) {
    owner_ = store.new_owner();
    versions_.set(region.mapped, root);
  }

  // Regions that stick out of the new one on either side are cut down to what sticks out.
  Region before{.start = region.start, .end = region.start};
  Region after{.start = region.end, .end = region.end};
  if (const Region* cut = find_region(root, region.start, kEndOfTime)) {
    before = *cut;
    before.end = region.start;
  }
  if (const Region* cut = find_region(root, Address{raw(region.end) - 1}, kEndOfTime)) {
    after = *cut;
    after.offset += region.end - cut->start;
    after.start = region.end;
  }

  TreeEditor editor(store, owner_);
  auto [tree, rest] = editor.split(root, before.start);
  RegionNode* above = editor.split(rest, region.end).second;
  for (const Region& part : {before, region, after}) tree = editor.append(tree, part);
  *versions_.latest() = editor.join(tree, above);
}

void AddressSpace::restart(RegionStore& store, AddressSpace* parent, RecordTime moment) {
  RegionNode* root = nullptr;
  if (parent != nullptr && parent->versions_.latest() != nullptr) {
    root = *parent->versions_.latest();
    parent->owner_ = store.new_owner();
  }
  owner_ = store.new_owner();
  versions_.set(moment, root);
}

}  // namespace reperf
