#include "kernel/opening/open_errors.h"

#include <unistd.h>

#include <cerrno>

#include "base/strings/formatted.h"
#include "kernel/machine/cpu_id.h"
#include "kernel/machine/permissions.h"
#include "kernel/machine/running_kernel.h"
#include "kernel/opening/open_trials.h"

namespace reperf {
namespace {

Error explain_refusal(const EventSpec& event, Task task, int error) {
  const Permissions permissions = Permissions::current();
  const auto needs_level = [&](i64 level, std::string_view activity) {
    return Error(formatted("kernel.perf_event_paranoid is {}, which does not let this user {}",
                           permissions.paranoid.value_or(0), activity),
                 fix_for_paranoid_level(level));
  };
  const bool raw_tracepoint =
      event.attr.type == PERF_TYPE_TRACEPOINT && event.attr.samples(PERF_SAMPLE_RAW);
  if (error == EPERM && permissions.under_seccomp)
    return Error("a seccomp filter forbids perf_event_open", fix_for_seccomp());
  if (raw_tracepoint && !permissions.allows(kLevelForRawTracepoints))
    return needs_level(kLevelForRawTracepoints, "record this tracepoint");
  if (task.tid == Tid::none && !permissions.allows(kLevelForCpus))
    return needs_level(kLevelForCpus, "observe whole CPUs");
  if (!event.attr.has(AttrFlag::exclude_kernel) && !permissions.allows(kLevelForKernel))
    return needs_level(kLevelForKernel, "observe the kernel");
  if (!permissions.allows(kLevelForKernel)) {
    constexpr u64 kPrivilegedBranches = PERF_SAMPLE_BRANCH_KERNEL | PERF_SAMPLE_BRANCH_HV;
    if ((event.attr.branch_sample_type & kPrivilegedBranches) != 0) {
      const Error why = needs_level(kLevelForKernel, "record the kernel's branches");
      return Error(why.what(), "Write -j any,u for user code alone. " + why.fix());
    }
    if (event.attr.samples(PERF_SAMPLE_PHYS_ADDR))
      return needs_level(kLevelForKernel, "record physical addresses");
  }
  if (!permissions.allows(kLevelForOwnTasks))
    return needs_level(kLevelForOwnTasks, "observe anything");
  if (event.attr.has(AttrFlag::namespaces) && !permissions.privileged)
    return Error("only a privileged user may record namespaces",
                 "Run as root, or leave out --namespaces.");
  if (task.tid != Tid::none && !permissions.privileged) {
    return Error(formatted("this user may not observe thread {}", raw(task.tid)),
                 "Run as root, or as the user who owns it.");
  }
  if (raw_tracepoint && error == EPERM)
    return Error("the kernel forbids sampling this tracepoint",
                 "Leave it out, or count it with 'reperf stat'.");
  if (error == EACCES && permissions.paranoid > kLevelForOwnTasks && ::geteuid() != 0) {
    return Error(formatted("kernel.perf_event_paranoid is {}, at which this kernel wants "
                           "CAP_SYS_ADMIN and not CAP_PERFMON",
                           permissions.paranoid.value_or(0)),
                 fix_for_paranoid_level(kLevelForOwnTasks));
  }
  return Error(errno_text(error),
               "A security module or kernel lockdown may forbid it; 'sudo dmesg' can tell.");
}

Error explain_absence(const EventSpec& event, const PmuCatalog& pmus) {
  if (const auto counters = pmus.matching("cpum_cf");
      !counters.empty() && counters[0]->type() == event.attr.type) {
    return Error("this machine lacks that counter, or its set is not authorized",
                 "'lscpumf -i' shows the sets; the partition's profile authorizes them.");
  }
  if (event.kind_of_core != 0) {
    return Error("this kind of core does not have that event",
                 "'reperf list' shows the events; write PMU/EVENT/ for one kind of core.");
  }
  if (!event.on_core || pmus.has_core_pmu()) {
    return Error("this machine does not have that event",
                 "'reperf list' shows the events that it has.");
  }
  return missing_pmu();
}

Error unfiltered_kernel() {
  return Error("its PMU cannot leave out the kernel, which this user may not observe",
               fix_for_paranoid_level(kLevelForKernel));
}

bool is_on_a_pmu(const EventSpec& event) {
  return event.on_core || event.attr.type >= PERF_TYPE_MAX;
}

/// Without the field "swfilt", IBS samples the kernel too or nothing. No trial can show this user
/// that.
bool needs_kernel_for_ibs(const EventSpec& event, const PmuCatalog& pmus) {
  if (!event.on_core || event.attr.precise_ip == 0 || event.attr.period == 0 ||
      Permissions::current().allows(kLevelForKernel))
    return false;
  const std::vector<const Pmu*> ibs = pmus.matching("ibs_op");
  return !ibs.empty() && !ibs[0]->has_field("swfilt");
}

Error explain_rejection(const EventSpec& event, bool is_member, Task task) {
  const EventAttr& attr = event.attr;
  const i64 highest_rate = kernel_setting("perf_event_max_sample_rate").value_or(0);
  if (attr.has(AttrFlag::freq) && attr.period > static_cast<u64>(highest_rate)) {
    return Error(
        formatted("the kernel allows at most {} samples a second", highest_rate),
        formatted("Ask for fewer, or allow more: sudo sysctl kernel.perf_event_max_sample_rate={}",
                  attr.period));
  }
  if (is_member) return misfit_in_group();
  if (event.machine_wide && task.tid != Tid::none)
    return Error("its PMU cannot follow a task", "Add -a.");
  if (attr.type == PERF_TYPE_BREAKPOINT) {
    return Error("the processor cannot watch that range",
                 "Align the address to the length; x86 cannot watch reads alone.");
  }
  if (attr.has(AttrFlag::exclude_kernel) && !event.levels_chosen) return unfiltered_kernel();
  return Error("the kernel rejects its settings",
               attr.period != 0
                   ? "Not every PMU can sample: try 'reperf stat', or leave out modifiers and -k."
                   : "Try it without modifiers.");
}

}  // namespace

Error missing_pmu() {
  return Error(formatted("this {}machine has no hardware counters (PMU)",
                         runs_in_virtual_machine() ? "virtual " : ""),
               fix_for_missing_pmu());
}

Error explain_open_failure(const EventGrid& grid, Cell cell, int error, const PmuCatalog& pmus) {
  const EventSpec& event = grid.events()[cell.event];
  const Task task = grid.threads()[cell.thread];
  if (error == EINVAL && needs_kernel_for_ibs(event, pmus)) return unfiltered_kernel();
  const bool about_settings = error == EINVAL || error == EOPNOTSUPP;
  const bool may_be_absent = error == ENOENT && is_on_a_pmu(event) && pmus.has_core_pmu();
  if ((about_settings && is_on_a_pmu(event)) || may_be_absent) {
    if (auto fault = find_refused_setting(grid, cell)) return std::move(*fault);
  }
  if (event.attr.samples(PERF_SAMPLE_BRANCH_STACK) &&
      (about_settings || (error == ENOENT && event.on_core && !may_be_absent)))
    return missing_branches();
  switch (error) {
    case EACCES:
    case EPERM: return explain_refusal(event, task, error);
    case ENOENT:
    case ENXIO:
    case ENODEV: return explain_absence(event, pmus);
    case EINVAL: return explain_rejection(event, grid.leader_of(cell.event) != cell.event, task);
    case EOPNOTSUPP:
      if (event.attr.has(AttrFlag::exclude_kernel) && !event.levels_chosen)
        return unfiltered_kernel();
      return Error("its PMU cannot do what was asked", "Try it without modifiers.");
    case EMFILE: return descriptor_shortage(grid.size() + count_open_descriptors());
    case EBUSY:
      return Error("another program holds its PMU exclusively", "Stop that program, or try later.");
    case ENOSPC:
      return Error("the hardware has no slot left for it", "Ask for fewer breakpoints or events.");
    case EOVERFLOW:
      return Error("its call chains would be deeper than the kernel allows",
                   "Lower max-stack, or raise kernel.perf_event_max_stack.");
    case ENOSYS:
      return Error("this kernel, or the sandbox around this process, has no perf_event_open",
                   "Run on a kernel with CONFIG_PERF_EVENTS.");
    default: return Error(errno_text(error), "'reperf test' checks what this machine allows.");
  }
}

}  // namespace reperf
