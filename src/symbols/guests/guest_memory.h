#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/files/file.h"

namespace reperf {

/// The smallest page of any guest.
constexpr u64 kGuestPageSize = 4 * kKiB;

/// A stretch of a dump, or of a monitor's address space, that may hold a guest's RAM.
struct MemoryBank {
  /// Where it starts in the dump or the monitor.
  u64 start = 0;
  u64 size = 0;
  /// The guest's physical address of that start, if the source says so; else 0.
  u64 physical = 0;
};

/// A guest's RAM. Its bytes are a tenant's, and may change between two reads.
class GuestMemory {
 public:
  GuestMemory() = default;
  GuestMemory(const GuestMemory&) = delete;
  GuestMemory& operator=(const GuestMemory&) = delete;
  virtual ~GuestMemory() = default;

  /// They do not overlap.
  [[nodiscard]] virtual const std::vector<MemoryBank>& banks() const = 0;
  /// `size` bytes from `start` on, with zeros for what cannot be read.
  [[nodiscard]] virtual std::string read(u64 start, size_t size) const = 0;
  /// Of the `count` pages from `start` on, where those start that begin with `prefix`.
  [[nodiscard]] virtual std::vector<u64> find_pages(u64 start, size_t count,
                                                    std::string_view prefix) const = 0;
};

/// A file of raw RAM, or the ELF core that QEMU's dump-guest-memory writes. Throws for a format
/// that is known to be neither, with a cause that starts with "it".
std::unique_ptr<GuestMemory> open_memory_dump(UniqueFd file);

/// The large writable mappings of a running monitor. Pages that its guest never touched are not
/// read, since that could allocate them. Throws if the process has gone or may not be read.
std::unique_ptr<GuestMemory> open_monitor_memory(Pid monitor);

}  // namespace reperf
