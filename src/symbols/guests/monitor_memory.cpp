#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "kernel/machine/procfs.h"
#include "symbols/guests/guest_memory.h"

namespace reperf {
namespace {

/// No Linux guest fits in less, and threads' stacks are smaller.
constexpr u64 kSmallestRam = 16 * kMiB;

/// Bits of an entry of /proc/PID/pagemap.
constexpr u64 kPagePresent = u64{1} << 63;
constexpr u64 kPageSwapped = u64{1} << 62;

UniqueFd open_file_of_monitor(Pid monitor, std::string_view name) {
  const std::string path = formatted("/proc/{}/{}", raw(monitor), name);
  UniqueFd file = open_regular_file(path);
  if (file) return file;
  const int error = errno;
  throw system_error(formatted("cannot open {}", path), error,
                     error == EACCES || error == EPERM
                         ? "Reading a monitor's memory takes root, or CAP_SYS_PTRACE."
                         : "");
}

std::vector<MemoryBank> banks_of_monitor(Pid monitor) {
  std::vector<MemoryBank> banks;
  const std::string maps = read_file(formatted("/proc/{}/maps", raw(monitor))).value_or("");
  for (const std::string_view line : split(maps, "\n")) {
    const auto mapping = parse_maps_line(line);
    // A read of a device that was passed through could have effects.
    if (!mapping || (mapping->protection & PROT_WRITE) == 0 || mapping->executable ||
        mapping->path.find("vfio") != std::string_view::npos || mapping->path.starts_with("/sys/"))
      continue;
    // Advice on part of the RAM, or binding it to nodes, splits its mapping.
    if (!banks.empty() && banks.back().start + banks.back().size == raw(mapping->start) &&
        banks.back().size >= kSmallestRam) {
      banks.back().size += mapping->length;
    } else {
      banks.push_back({raw(mapping->start), mapping->length});
    }
  }
  std::erase_if(banks, [](const MemoryBank& bank) { return bank.size < kSmallestRam; });
  std::ranges::stable_sort(banks, std::greater(), &MemoryBank::size);
  return banks;
}

class MonitorMemory final : public GuestMemory {
 public:
  explicit MonitorMemory(Pid monitor)
      : monitor_(monitor),
        memory_(open_file_of_monitor(monitor, "mem")),
        page_map_(open_file_of_monitor(monitor, "pagemap")),
        banks_(banks_of_monitor(monitor)) {}

  [[nodiscard]] const std::vector<MemoryBank>& banks() const override { return banks_; }

  [[nodiscard]] std::string read(u64 start, size_t size) const override {
    std::string bytes(size, '\0');
    const std::vector<u64> states = page_states(start, size);
    for (size_t page = 0, done = 0; done < size; ++page) {
      const size_t part = std::min(size - done, page_size_ - (start + done) % page_size_);
      if ((states[page] & (kPagePresent | kPageSwapped)) != 0) {
        std::ignore = ::pread(memory_.get(), &bytes[done], part, static_cast<off_t>(start + done));
      }
      done += part;
    }
    return bytes;
  }

  /// Leaves out swapped pages too, or a search would bring back all of an idle guest.
  [[nodiscard]] std::vector<u64> find_pages(u64 start, size_t count,
                                            std::string_view prefix) const override {
    const std::vector<u64> states = page_states(start, count * kGuestPageSize);
    std::vector<iovec> heads;
    for (u64 page = start; count > 0; --count, page += kGuestPageSize) {
      if ((states[page / page_size_ - start / page_size_] & kPagePresent) != 0)
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's.
        heads.push_back({reinterpret_cast<void*>(page), prefix.size()});
    }
    std::vector<u64> found;
    std::string bytes(IOV_MAX * prefix.size(), '\0');
    for (std::span<const iovec> rest = heads; !rest.empty();) {
      const size_t wanted = std::min<size_t>(rest.size(), IOV_MAX);
      const iovec room{bytes.data(), wanted * prefix.size()};
      const ssize_t size = ::process_vm_readv(raw(monitor_), &room, 1, rest.data(), wanted, 0);
      if (size < 0 && errno != EFAULT) throw system_error("cannot read its memory", errno);
      const size_t got = std::max<ssize_t>(size, 0) / prefix.size();
      for (size_t index = 0; index < got; ++index) {
        if (bytes.compare(index * prefix.size(), prefix.size(), prefix) == 0)
          found.push_back(reinterpret_cast<u64>(rest[index].iov_base));
      }
      // The call stops at a page that it cannot read.
      rest = rest.subspan(std::min(got + 1, wanted));
    }
    return found;
  }

 private:
  /// An entry for each of the host's pages that the range touches.
  [[nodiscard]] std::vector<u64> page_states(u64 start, size_t size) const {
    std::vector<u64> states((start % page_size_ + size + page_size_ - 1) / page_size_);
    read_at(page_map_.get(), FileOffset{start / page_size_ * sizeof(u64)},
            {reinterpret_cast<char*>(states.data()), states.size() * sizeof(u64)});
    return states;
  }

  Pid monitor_;
  UniqueFd memory_;
  UniqueFd page_map_;
  std::vector<MemoryBank> banks_;
  size_t page_size_ = ::sysconf(_SC_PAGESIZE);
};

}  // namespace

std::unique_ptr<GuestMemory> open_monitor_memory(Pid monitor) {
  return std::make_unique<MonitorMemory>(monitor);
}

}  // namespace reperf
