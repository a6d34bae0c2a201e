#pragma once

#include <vector>

#include "base/types.h"

namespace reperf {

void* allocate_large(size_t size);
void free_large(void* memory, size_t size) noexcept;

template <class T>
struct LargeAllocator {
  using value_type = T;

  LargeAllocator() = default;
  template <class Other>
  explicit LargeAllocator(const LargeAllocator<Other>&) {}

  T* allocate(size_t count) { return static_cast<T*>(allocate_large(count * sizeof(T))); }
  void deallocate(T* items, size_t count) noexcept { free_large(items, count * sizeof(T)); }
  bool operator==(const LargeAllocator&) const = default;
};

/// For tables that are read at random. Once large, they ask for huge pages, which saves a fifth
/// of a report's time in page faults and TLB misses.
template <class T>
using LargeVector = std::vector<T, LargeAllocator<T>>;

}  // namespace reperf
