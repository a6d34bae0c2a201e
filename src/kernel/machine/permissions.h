#pragma once

#include <string>

#include "kernel/opening/fallback_policy.h"

namespace reperf {

/// What this machine lets this process observe.
struct Permissions {
  /// kernel.perf_event_paranoid; nothing if the kernel has no performance events.
  std::optional<i64> paranoid;
  /// CAP_PERFMON or CAP_SYS_ADMIN, either of which lifts the paranoid level.
  bool privileged = false;
  bool may_lock_memory = false;
  bool under_seccomp = false;
  bool in_virtual_machine = false;

  static Permissions current();

  /// Whether a need that asks for at most this paranoid level is met.
  [[nodiscard]] bool allows(i64 level) const {
    return privileged || paranoid.value_or(level) <= level;
  }
};

/// The highest paranoid level that allows each.
constexpr i64 kLevelForOwnTasks = 2;
constexpr i64 kLevelForKernel = 1;
constexpr i64 kLevelForCpus = 0;
constexpr i64 kLevelForRawTracepoints = -1;

/// How to get what a level allows.
std::string lower_paranoid_level(i64 level);
std::string lift_seccomp_filter();
std::string provide_pmu(const Permissions& permissions);
std::string allow_more_locked_memory();
std::string show_kernel_addresses();

KernelVersion running_kernel_version();

/// Makes room for this many more descriptors, or throws and says how to get it. Call it before
/// starting threads: growing a shared descriptor table waits for the whole machine each time.
void reserve_descriptors(size_t count);

/// Raises the limit on open files as far as is allowed, and if need be and possible, to `wanted`.
u64 raise_descriptor_limit(u64 wanted);

Error descriptor_shortage(u64 needed);

}  // namespace reperf
