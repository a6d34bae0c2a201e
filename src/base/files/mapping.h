#pragma once

#include <sys/mman.h>

#include <utility>

#include "base/types.h"

namespace reperf {

/// Owns a range of mapped memory.
class Mapping {
 public:
  Mapping() = default;
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping() {
    if (!bytes_.empty()) ::munmap(bytes_.data(), bytes_.size());
  }

  /// On failure the result is empty and errno is set.
  static Mapping create(int fd, size_t size, int protection, int flags, off_t offset = 0) {
    Mapping mapping;
    void* start = ::mmap(nullptr, size, protection, flags, fd, offset);
    if (start != MAP_FAILED) mapping.bytes_ = {static_cast<char*>(start), size};
    return mapping;
  }

  [[nodiscard]] std::span<char> bytes() const { return bytes_; }
  explicit operator bool() const { return !bytes_.empty(); }

 private:
  std::span<char> bytes_;
};

}  // namespace reperf
