#include "kernel/machine/obstacles.h"

#include <cerrno>

#include "base/strings/formatted.h"
#include "kernel/machine/cpu_id.h"
#include "kernel/machine/permissions.h"
#include "kernel/machine/running_kernel.h"
#include "kernel/machine/topology.h"
#include "kernel/opening/event_grid.h"
#include "kernel/opening/ring.h"

namespace reperf {
namespace {

/// Opens the event that needs the least privilege, and returns the errno or 0.
int try_own_clock() {
  EventAttr attr{.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK};
  for (const AttrFlag flag : {AttrFlag::disabled, AttrFlag::exclude_kernel, AttrFlag::exclude_hv})
    attr.set(flag);
  const int result = open_on_own_thread(attr);
  return UniqueFd(result) ? 0 : -result;
}

std::optional<Error> paranoid_obstacle(const Permissions& permissions, int open_error) {
  if (permissions.allows(kLevelForCpus)) return std::nullopt;
  const std::string_view barred = open_error == EACCES ? "anything"
                                  : permissions.allows(kLevelForKernel)
                                      ? "whole CPUs"
                                      : "the kernel or whole CPUs";
  return Error(
      formatted("kernel.perf_event_paranoid is {} and this process lacks CAP_PERFMON, so it cannot "
                "observe {}.",
                permissions.paranoid.value_or(0), barred),
      fix_for_paranoid_level(kLevelForCpus) +
          "; or for reperf alone: sudo setcap cap_perfmon,cap_syslog+ep $(command -v reperf)");
}

std::optional<Error> locked_memory_obstacle(const Permissions& permissions) {
  const u64 cpus = Topology().online().size();
  const u64 allowed = lockable_memory(permissions, cpus).value_or(~u64{0});
  const u64 needed = (kDefaultRingSize + page_size()) * cpus;
  if (allowed >= needed) return std::nullopt;
  return Error(
      formatted("This user may lock {} KiB of memory, and the default buffers need {} KiB.",
                allowed / kKiB, needed / kKiB),
      fix_for_locked_memory());
}

}  // namespace

std::vector<Error> find_obstacles(const EventSources& sources) {
  const Permissions permissions = Permissions::current();
  const int open_error = try_own_clock();
  std::vector<Error> obstacles;
  const auto add = [&](const std::optional<Error>& obstacle) {
    if (obstacle) obstacles.push_back(*obstacle);
  };
  if (permissions.under_seccomp && (open_error == EPERM || open_error == ENOSYS)) {
    add(Error("A seccomp filter forbids perf_event_open.", fix_for_seccomp()));
  } else if (open_error == ENOSYS) {
    add(Error("This kernel has no performance events.",
              "Boot one that was built with CONFIG_PERF_EVENTS."));
  }
  add(paranoid_obstacle(permissions, open_error));
  if (!sources.pmus.has_core_pmu()) {
    add(Error(formatted("This {}machine has no hardware counters (PMU).",
                        runs_in_virtual_machine() ? "virtual " : ""),
              fix_for_missing_pmu()));
  }
  if (const auto closed = sources.tracefs.obstacle())
    add(Error(formatted("No tracepoints: {}.", closed->what()), closed->fix()));
  if (running_kernel_anchor().address == Address{}) {
    add(Error("Kernel addresses are hidden from this user, so they get no names.",
              fix_for_hidden_addresses()));
  }
  add(locked_memory_obstacle(permissions));
  return obstacles;
}

}  // namespace reperf
