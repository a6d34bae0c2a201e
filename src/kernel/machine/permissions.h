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

  static Permissions current();

  /// Whether this process may do what requires at most this paranoid level.
  [[nodiscard]] bool allows(i64 level) const {
    return privileged || paranoid.value_or(level) <= level;
  }
};

/// The highest paranoid level at which an unprivileged user may observe each of these.
constexpr i64 kLevelForOwnTasks = 2;
constexpr i64 kLevelForKernel = 1;
constexpr i64 kLevelForCpus = 0;
constexpr i64 kLevelForRawTracepoints = -1;

/// Advice for error messages. Each says how to lift one restriction.
std::string fix_for_paranoid_level(i64 level);
std::string fix_for_seccomp();
std::string fix_for_missing_pmu();
std::string fix_for_locked_memory();
std::string fix_for_hidden_addresses();

KernelVersion running_kernel_version();

/// The bytes that this user may lock for the rings of so many CPUs; nothing if there is no limit.
std::optional<u64> lockable_memory(const Permissions& permissions, u64 cpus);

u64 count_open_descriptors();

/// Makes room for this many more descriptors, or throws and says how to get it. Call it before
/// starting threads: growing a shared descriptor table waits for the whole machine each time.
void reserve_descriptors(size_t count);

/// Raises the soft limit on open files to the hard one, or both to `wanted` if that is higher and
/// allowed. Returns the new limit.
u64 raise_descriptor_limit(u64 wanted);

Error descriptor_shortage(u64 needed);

}  // namespace reperf
