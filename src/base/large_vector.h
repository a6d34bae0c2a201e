#pragma once

#include <vector>

#include "base/types.h"

namespace reperf {

void* allocate_large(size_t size);
void free_large(void* memory, size_t size) noexcept;

/// Stands for the value of an item that is left as its memory was.
struct Unset {};

template <class T>
struct LargeAllocator {
  using value_type = T;

  LargeAllocator() = default;
  template <class Other>
  explicit LargeAllocator(const LargeAllocator<Other>&) {}

  T* allocate(size_t count) { return static_cast<T*>(allocate_large(count * sizeof(T))); }
  void deallocate(T* items, size_t count) noexcept { free_large(items, count * sizeof(T)); }
  void construct(T* /*item*/, Unset /*none*/) { static_assert(std::is_trivially_copyable_v<T>); }
  bool operator==(const LargeAllocator&) const = default;
};

/// For tables that are read at random. Once large, they ask for huge pages, which saves a fifth
/// of a report's time in page faults and TLB misses.
template <class T>
using LargeVector = std::vector<T, LargeAllocator<T>>;

/// Counts, and stands for as many Unset values.
struct UnsetIterator {
  using iterator_category = std::random_access_iterator_tag;
  using value_type = Unset;
  using difference_type = ptrdiff_t;
  using pointer = const Unset*;
  using reference = Unset;

  ptrdiff_t index;

  Unset operator*() const { return {}; }
  UnsetIterator& operator++() { return *this = {index + 1}; }
  ptrdiff_t operator-(UnsetIterator from) const { return index - from.index; }
  bool operator==(const UnsetIterator&) const = default;
};

/// Its pages are not touched until its items are assigned, which several threads can then do.
template <class T>
LargeVector<T> unset_vector(size_t size) {
  return LargeVector<T>(UnsetIterator{0}, UnsetIterator{static_cast<ptrdiff_t>(size)});
}

}  // namespace reperf
