#include "analysis/locks/lock_chains.h"

#include <array>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "symbols/finding/symbol_loader.h"

namespace reperf {
namespace {

bool is_kernel_lock_function(const LockFrame& frame) {
  // These lie outside the sections of the locks in some kernels.
  constexpr auto kOutside = std::to_array<std::string_view>(
      {"trace_contention_begin", "perf_trace_contention_begin", "__traceiter_contention_begin",
       "native_queued_spin_lock_slowpath", "__pv_queued_spin_lock_slowpath",
       "queued_spin_lock_slowpath", "queued_read_lock_slowpath", "queued_write_lock_slowpath",
       "percpu_rwsem_wait", "lock_contended", "trace_lock_contended", "do_raw_spin_lock"});
  if (frame.binary == nullptr || frame.binary->identity().kind != BinaryKind::kernel) return false;
  return starts_with_any(frame.name, kOutside) ||
         frame.binary->loader().kernel().is_in_locking_text(frame.offset +
                                                            frame.binary->symbols().bias);
}

}  // namespace

std::vector<LockFrame> kernel_lock_callers(const LockChain& chain, u32 skip) {
  std::vector<LockFrame> callers;
  for (size_t index = skip; index < chain.frames.size(); ++index) {
    if (!is_kernel_lock_function(chain.frames[index])) callers.push_back(chain.frames[index]);
  }
  return callers;
}

std::string frame_with_offset(const LockFrame& frame) {
  if (frame.name.empty() || frame.symbol_offset == 0) return std::string(frame.name);
  return formatted("{}+{:#x}", frame.name, frame.symbol_offset);
}

LockType kernel_lock_type(u32 flags) {
  constexpr u32 kSpin = 1;
  constexpr u32 kRead = 2;
  constexpr u32 kWrite = 4;
  constexpr u32 kRealTime = 8;
  constexpr u32 kPerCpu = 16;
  constexpr u32 kMutex = 32;
  switch (flags) {
    case 0: return LockType::semaphore;
    case kSpin: return LockType::spinlock;
    case kSpin | kRead: return LockType::rwlock_read;
    case kSpin | kWrite: return LockType::rwlock_write;
    case kRead: return LockType::rwsem_read;
    case kWrite: return LockType::rwsem_write;
    case kRealTime: return LockType::rt_mutex;
    case kRealTime | kRead: return LockType::rt_rwlock_read;
    case kRealTime | kWrite: return LockType::rt_rwlock_write;
    case kPerCpu | kRead: return LockType::percpu_read;
    case kPerCpu | kWrite: return LockType::percpu_write;
    case kMutex:
    case kMutex | kSpin: return LockType::mutex;
    default: return LockType::unknown;
  }
}

}  // namespace reperf
