#pragma once

#include <deque>
#include <memory>

#include "history/record_time.h"

namespace reperf {

class Binary;

/// An interned MMAP record without its addresses, from which a region can be written again.
enum class MappingSourceId : u32 { none };

/// Where in a region a JIT's names hold, if its process has announced any.
enum class JitUse : u8 {
  none,
  /// Not in the text of the region's ELF file, if it has one.
  outside_text,
  anywhere,
};

/// What an executable mapping of a file is to its process.
enum class TextOf : u8 {
  nothing,
  library,
  /// It cannot be unloaded.
  program,
};

/// A range of addresses that holds part of a binary.
struct Region {
  Address start{};
  Address end{};
  /// The offset in the binary of `start`.
  u64 offset = 0;
  /// Null for a range that was emptied.
  const Binary* binary = nullptr;
  RecordTime mapped;
  MappingSourceId source = MappingSourceId::none;
  JitUse jit_use = JitUse::none;
  TextOf text_of = TextOf::nothing;
  /// MAP_SHARED: other processes may reach the same memory.
  bool is_shared = false;

  [[nodiscard]] bool contains(Address address) const { return address - start < end - start; }
  bool operator==(const Region&) const = default;
};

/// A node of a search tree of regions that do not overlap.
struct RegionNode {
  Region region;
  RegionNode* left = nullptr;
  RegionNode* right = nullptr;
  u32 priority = 0;
  /// The one tree that may change this node in place; 0 for none.
  u32 owner = 0;

  /// The child for an address outside the region. Both are loaded, so that the choice needs no
  /// branch.
  [[nodiscard]] const RegionNode* towards(Address address) const {
    const RegionNode* const lower = left;
    const RegionNode* const higher = right;
    return __builtin_expect_with_probability(static_cast<long>(address < region.start), 1, 0.5) != 0
               ? lower
               : higher;
  }
};

/// The region of a tree that held an address at a moment, or null.
inline const Region* find_region(const RegionNode* node, Address address, RecordTime moment) {
  while (node != nullptr && !node->region.contains(address)) {
    node = node->towards(address);
  }
  return node != nullptr && node->region.mapped <= moment ? &node->region : nullptr;
}

/// Holds the nodes that address spaces share.
class RegionStore {
 public:
  RegionNode* make(const Region& region, u32 owner);
  /// The node itself if `owner` may change it, otherwise a copy that it may.
  RegionNode* writable(RegionNode* node, u32 owner);
  u32 new_owner() { return ++last_owner_; }
  [[nodiscard]] const std::deque<RegionNode>& nodes() const { return nodes_; }

 private:
  std::deque<RegionNode> nodes_;
  u32 last_owner_ = 0;
};

class RegionCopier;

/// Everything that one process id has had mapped, at any time.
///
/// The regions form a treap whose versions share nodes, so a fork costs nothing, and a mapping
/// that replaces another costs a path. A mapping into empty space makes no version at all: its
/// own moment hides it from earlier lookups.
class AddressSpace {
 public:
  struct Version {
    RegionNode* root = nullptr;
    /// The exec that loaded the program. Regions from before it are leftovers.
    RecordTime loaded;
  };

  /// The region replaces whatever it overlaps. Changes must come in order.
  void map(RegionStore& store, const Region& region);

  /// A new process takes over the id, with a copy of `parent`'s regions or, if that is null, none.
  void restart(RegionStore& store, AddressSpace* parent, RecordTime moment);

  /// The old regions stay, since stacks lead into them until the exec has returned.
  void exec(RegionStore& store, RecordTime moment);

  /// Drops the versions before the copier's time, and moves the others to its store.
  void compact(RegionCopier& copier);

  /// The tree to search at a moment. Narrows `valid` to the time in which it is the one.
  const RegionNode* tree_at(RecordTime moment, Interval& valid) const {
    const Version* version = versions_.at(moment, valid);
    return version != nullptr ? version->root : nullptr;
  }

  [[nodiscard]] Version present() const {
    return versions_.latest() != nullptr ? *versions_.latest() : Version{};
  }

 private:
  History<Version> versions_;
  u32 owner_ = 0;
};

/// Copies trees to a fresh store, without the regions that no lookup from some time on needs.
/// Nodes that trees share stay shared.
class RegionCopier {
 public:
  RegionCopier(RegionStore& store, RecordTime time);
  ~RegionCopier();

  RegionNode* copy(const AddressSpace::Version& version);
  [[nodiscard]] RecordTime time() const { return time_; }
  [[nodiscard]] RegionStore& store() const { return store_; }

 private:
  struct Copies;

  RegionNode* copy(const RegionNode* node, RecordTime oldest_kept);

  RegionStore& store_;
  RecordTime time_;
  std::unique_ptr<Copies> copies_;
};

}  // namespace reperf
