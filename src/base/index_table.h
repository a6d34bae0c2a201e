#pragma once

#include <cassert>
#include <utility>

#include "base/large_vector.h"

namespace reperf {

/// A hash index over the items of a vector: open addressing, and the fuller the larger it is.
/// Unlike a general hash set it exposes the steps of a lookup, so a caller can prefetch for many
/// lookups and overlap their cache misses.
class IndexTable {
 public:
  static constexpr u32 kNone = ~u32{0};

  [[gnu::always_inline]] void prefetch(u32 hash) const {
    __builtin_prefetch(&slots_[home_of(hash)]);
  }

  /// The first item with that hash that `is_it(index)` accepts, if there is any.
  template <class IsIt>
  [[nodiscard]] u32 find(u32 hash, IsIt is_it) const {
    return slots_[search(hash, is_it)].index;
  }

  /// The item that a lookup would try first, or kNone, so that the caller can prefetch it.
  [[nodiscard]] u32 candidate(u32 hash) const { return slots_[home_of(hash)].index; }

  /// Returns the item that `is_it(index)` accepts, or else notes and returns `new_index`.
  template <class IsIt>
  [[gnu::always_inline]] u32 find_or_add(u32 hash, u32 new_index, IsIt is_it) {
    assert(new_index != kNone);
    Slot& slot = slots_[search(hash, is_it)];
    if (slot.index != kNone) return slot.index;
    slot = {hash, new_index};
    // Each collision costs a mispredicted branch, and in a large table each slot a cache miss.
    const size_t size = slots_.size();
    if (++count_ > size / 4 * (size < 1 << 16 ? 1 : size < 1 << 19 ? 2 : 3)) grow();
    return new_index;
  }

  [[nodiscard]] size_t bytes() const { return slots_.size() * sizeof(Slot); }

 private:
  /// The hash is kept so that growing touches no item.
  struct Slot {
    u32 hash = 0;
    u32 index = kNone;
  };

  /// Slots are in the order of the hashes, so growing reads and writes them in sequence.
  [[nodiscard]] size_t home_of(u32 hash) const { return u64{hash} * slots_.size() >> 32; }

  /// The slot of the item, or the free one that it would take.
  template <class IsIt>
  [[nodiscard, gnu::always_inline]] size_t search(u32 hash, IsIt is_it) const {
    size_t at = home_of(hash);
    while (slots_[at].index != kNone && (slots_[at].hash != hash || !is_it(slots_[at].index)))
      at = (at + 1) & (slots_.size() - 1);
    return at;
  }

  [[gnu::noinline]] void grow() {
    const LargeVector<Slot> old = std::exchange(slots_, LargeVector<Slot>(slots_.size() * 2));
    for (const Slot& slot : old) {
      if (slot.index != kNone) slots_[search(slot.hash, [](u32) { return false; })] = slot;
    }
  }

  LargeVector<Slot> slots_ = LargeVector<Slot>(256);
  size_t count_ = 0;
};

}  // namespace reperf
