#include "kernel/events/silent_events.h"

#include <linux/perf_event.h>

#include "base/strings/formatted.h"
#include "kernel/events/tracefs.h"
#include "kernel/machine/permissions.h"

namespace reperf {
namespace {

/// Tracepoints of system calls, uprobes and user events fire with the program's own registers.
bool fires_in_user_mode(std::string_view tracepoint) {
  const std::string_view system = tracepoint.substr(0, tracepoint.find(':'));
  if (system == "syscalls" || system.starts_with("user_events")) return true;
  const std::string uprobe = formatted(":{}/{} ", system, tracepoint.substr(system.size() + 1));
  return Tracefs().read("uprobe_events").find(uprobe) != std::string::npos;
}

bool fires_only_in_kernel(const EventSpec& event) {
  if (!event.tracepoint.empty()) return !fires_in_user_mode(event.tracepoint);
  return event.attr.is(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES) ||
         event.attr.is(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS) ||
         event.attr.is(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CGROUP_SWITCHES);
}

}  // namespace

std::optional<Error> why_event_cannot_fire(const EventSpec& event) {
  if (!event.attr.has(AttrFlag::exclude_kernel) || !fires_only_in_kernel(event))
    return std::nullopt;
  if (event.levels_chosen)
    return Error("it happens only in the kernel, which was left out",
                 "Leave out :u or --all-user.");
  return Error("it happens only in the kernel, which this user may not observe",
               fix_for_paranoid_level(kLevelForKernel));
}

}  // namespace reperf
