#pragma once

#include <linux/perf_event.h>

#include <string>

#include "base/mapping.h"

namespace reperf {

/// With the control page, this is all that an ordinary user may lock for each CPU by default.
constexpr u64 kDefaultRingSize = 512 * kKiB;

/// Takes records out of memory laid out as the kernel's ring buffer: a control page, then data
/// whose size is a power of two. One thread at a time may use it.
class RingReader {
 public:
  RingReader(perf_event_mmap_page* control, std::span<const char> data)
      : control_(control), data_(data) {}

  /// Appends every record that is waiting, made contiguous, and gives its room back.
  /// Returns the number of bytes.
  size_t drain_into(std::string& records);

 private:
  perf_event_mmap_page* control_;
  std::span<const char> data_;
};

/// An event's mapped ring buffer.
class Ring {
 public:
  /// `pages` is a power of two. Throws if the kernel refuses.
  Ring(int fd, size_t pages);

  RingReader& reader() { return reader_; }

 private:
  Mapping mapping_;
  RingReader reader_;
};

size_t page_size();

}  // namespace reperf
