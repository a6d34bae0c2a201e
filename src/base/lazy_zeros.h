#pragma once

#include <cassert>
#include <memory>

#include "base/types.h"

namespace reperf {

void* allocate_zeros(size_t size);
void free_zeros(void* memory, size_t size) noexcept;

/// An array whose items start as zero bytes. A large one takes memory only where it is written,
/// which suits a cache with an entry for each function of a binary.
template <class T>
class LazyZeros {
 public:
  LazyZeros() = default;
  explicit LazyZeros(size_t size)
      : items_(static_cast<T*>(allocate_zeros(size * sizeof(T))), Free{size}) {}

  [[nodiscard]] size_t size() const { return items_.get_deleter().size; }
  T& operator[](size_t index) const {
    assert(index < size());
    return items_.get()[index];
  }

 private:
  struct Free {
    size_t size;
    void operator()(T* items) const { free_zeros(items, size * sizeof(T)); }
  };

  std::unique_ptr<T, Free> items_{nullptr, Free{0}};
};

}  // namespace reperf
