#include "base/large_vector.h"

#include <sys/mman.h>

#include <new>

namespace reperf {
namespace {

constexpr size_t kHugePageSize = 2 * kMiB;

bool deserves_huge_pages(size_t size) { return size >= kHugePageSize / 2; }

}  // namespace

// Large blocks bypass malloc, which would keep those that a growing vector leaves behind.
void* allocate_large(size_t size) {
  if (!deserves_huge_pages(size)) return ::operator new(size);
  size = round_up(size, kHugePageSize);
  void* const room = ::mmap(nullptr, size + kHugePageSize, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) throw std::bad_alloc();
  const size_t before = -reinterpret_cast<uintptr_t>(room) % kHugePageSize;
  char* const memory = static_cast<char*>(room) + before;
  if (before > 0) ::munmap(room, before);
  ::munmap(memory + size, kHugePageSize - before);
  // A kernel that refuses still gives ordinary pages.
  ::madvise(memory, size, MADV_HUGEPAGE);
  return memory;
}

void free_large(void* memory, size_t size) noexcept {
  if (!deserves_huge_pages(size)) return ::operator delete(memory);
  ::munmap(memory, round_up(size, kHugePageSize));
}

}  // namespace reperf
