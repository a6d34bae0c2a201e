#include "base/large_vector.h"

#include <sys/mman.h>

#include <new>

namespace reperf {
namespace {

constexpr size_t kHugePageSize = 2 * kMiB;

bool deserves_huge_pages(size_t size) { return size >= kHugePageSize / 4; }

}  // namespace

void* allocate_large(size_t size) {
  if (!deserves_huge_pages(size)) return ::operator new(size);
  size = round_up(size, kHugePageSize);
  void* memory = ::operator new (size, std::align_val_t{kHugePageSize});
  // A kernel that refuses still gives ordinary pages.
  ::madvise(memory, size, MADV_HUGEPAGE);
  return memory;
}

void free_large(void* memory, size_t size) noexcept {
  // Clang 14 would run both deletes if this were a conditional expression.
  if (!deserves_huge_pages(size)) return ::operator delete(memory);
  ::operator delete (memory, std::align_val_t{kHugePageSize});
}

}  // namespace reperf
