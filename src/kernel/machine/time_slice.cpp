#include "kernel/machine/time_slice.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <utility>

namespace reperf {
namespace {

constexpr u64 kShortestSliceNanos = 100'000;

/// The kernel's header for this clashes with the C library's.
struct SchedulingAttr {
  u32 size;
  u32 policy;
  u64 flags;
  i32 nice;
  u32 priority;
  u64 slice_nanos;
  u64 deadline_nanos;
  u64 period_nanos;
};

/// Returns the earlier slice. A thread whose user chose another policy is left alone.
std::optional<u64> exchange_slice(u64 nanos) {
  SchedulingAttr attr{};
  if (::syscall(SYS_sched_getattr, 0, &attr, sizeof attr, 0) != 0 || attr.policy != SCHED_OTHER)
    return std::nullopt;
  const u64 earlier = std::exchange(attr.slice_nanos, nanos);
  return ::syscall(SYS_sched_setattr, 0, &attr, 0) == 0 ? std::optional(earlier) : std::nullopt;
}

bool set_own_policy(int policy) {
  const sched_param no_priority{};
  return ::sched_setscheduler(0, policy, &no_priority) == 0;
}

}  // namespace

ShortTimeSlice::ShortTimeSlice() : original_nanos_(exchange_slice(kShortestSliceNanos)) {}

ShortTimeSlice::~ShortTimeSlice() {
  if (original_nanos_) exchange_slice(*original_nanos_);
}

GentleWakeups::GentleWakeups()
    : changed_(::sched_getscheduler(0) == SCHED_OTHER && set_own_policy(SCHED_BATCH)) {}

GentleWakeups::~GentleWakeups() {
  if (changed_) set_own_policy(SCHED_OTHER);
}

}  // namespace reperf
