#include "kernel/ring.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "base/error.h"
#include "base/formatted.h"
#include "kernel/permissions.h"

namespace reperf {
namespace {

Mapping map_ring(int fd, size_t pages) {
  Mapping mapping =
      Mapping::create(fd, (1 + pages) * page_size(), PROT_READ | PROT_WRITE, MAP_SHARED);
  if (mapping) return mapping;
  const std::string what = formatted("cannot map a buffer of {} KiB", pages * page_size() / kKiB);
  if (errno == EPERM)
    throw Error(what + ": this user may lock no more memory", allow_more_locked_memory());
  throw system_error(what, errno, "Use a smaller -m.");
}

}  // namespace

size_t page_size() { return ::sysconf(_SC_PAGESIZE); }

size_t RingReader::drain_into(std::string& records) {
  // Acquire: the records before the head must be visible before we read them.
  const u64 head = std::atomic_ref(control_->data_head).load(std::memory_order_acquire);
  const u64 tail = control_->data_tail;
  const size_t waiting = head - tail;
  if (waiting == 0) return 0;
  const size_t start = tail & (data_.size() - 1);
  const size_t before_wrap = std::min(waiting, data_.size() - start);
  records.append(&data_[start], before_wrap).append(data_.data(), waiting - before_wrap);
  // Release: we must have finished reading before the kernel may overwrite.
  std::atomic_ref(control_->data_tail).store(head, std::memory_order_release);
  return waiting;
}

Ring::Ring(int fd, size_t pages)
    : mapping_(map_ring(fd, pages)),
      reader_(reinterpret_cast<perf_event_mmap_page*>(mapping_.bytes().data()),
              mapping_.bytes().subspan(page_size())) {}

}  // namespace reperf
