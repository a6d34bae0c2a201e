#include "history/address_space.h"

#include <absl/container/flat_hash_map.h>
#include <absl/hash/hash.h>

#include <cassert>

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
    assert(low->region.end <= high->region.start);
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
  const auto priority = static_cast<u32>(absl::HashOf(nodes_.size(), region.start));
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
  RegionNode* root = present().root;
  if (overlaps_any(root, region)) {
    owner_ = store.new_owner();
    versions_.set(region.mapped, present());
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
  versions_.latest()->root = editor.join(tree, above);
}

void AddressSpace::restart(RegionStore& store, AddressSpace* parent, RecordTime moment) {
  const Version inherited = parent != nullptr ? parent->present() : Version{};
  if (parent != nullptr) parent->owner_ = store.new_owner();
  owner_ = store.new_owner();
  versions_.set(moment, inherited);
}

void AddressSpace::exec(RegionStore& store, RecordTime moment) {
  owner_ = store.new_owner();
  versions_.set(moment, {present().root, moment});
}

void AddressSpace::compact(RegionCopier& copier) {
  versions_.forget_before(copier.time());
  for (auto& version : versions_.entries()) version.value.root = copier.copy(version.value);
  owner_ = copier.store().new_owner();
}

struct RegionCopier::Copies
    : absl::flat_hash_map<std::tuple<const RegionNode*, Timestamp, Position>, RegionNode*> {};

RegionCopier::RegionCopier(RegionStore& store, RecordTime time)
    : store_(store), time_(time), copies_(std::make_unique<Copies>()) {}

RegionCopier::~RegionCopier() = default;

RegionNode* RegionCopier::copy(const AddressSpace::Version& version) {
  return copy(version.root, version.loaded < time_ ? version.loaded : RecordTime{});
}

RegionNode* RegionCopier::copy(const RegionNode* node, RecordTime oldest_kept) {
  if (node == nullptr) return nullptr;
  const std::tuple key(node, oldest_kept.time, oldest_kept.position);
  if (const auto known = copies_->find(key); known != copies_->end()) return known->second;

  RegionNode* const left = copy(node->left, oldest_kept);
  RegionNode* const right = copy(node->right, oldest_kept);
  RegionNode* result = nullptr;
  if (node->region.binary == nullptr || node->region.mapped < oldest_kept) {
    result = TreeEditor(store_, store_.new_owner()).join(left, right);
  } else {
    result = store_.make(node->region, 0);
    *result = {node->region, left, right, node->priority};
  }
  // Each child that has run exec would otherwise add an entry for each of its parent's regions.
  if (result != nullptr) copies_->emplace(key, result);
  return result;
}

}  // namespace reperf
