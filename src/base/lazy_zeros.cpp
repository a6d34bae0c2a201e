#include "base/lazy_zeros.h"

#include <sys/mman.h>

#include <cstdlib>
#include <new>

namespace reperf {
namespace {

/// calloc would clear all of a block that it has reused.
bool deserves_own_pages(size_t size) { return size >= 16 * kKiB; }

}  // namespace

void* allocate_zeros(size_t size) {
  void* const memory = deserves_own_pages(size) ? ::mmap(nullptr, size, PROT_READ | PROT_WRITE,
                                                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                                                : std::calloc(size + 1, 1);
  if (memory == nullptr || memory == MAP_FAILED) throw std::bad_alloc();
  return memory;
}

void free_zeros(void* memory, size_t size) noexcept {
  deserves_own_pages(size) ? void(::munmap(memory, size)) : std::free(memory);
}

}  // namespace reperf
