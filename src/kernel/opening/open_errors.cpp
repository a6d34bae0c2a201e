#include "kernel/opening/open_errors.h"

#include <cerrno>

#include "base/formatted.h"
#include "kernel/events/pmu.h"
#include "kernel/machine/permissions.h"
#include "kernel/machine/running_kernel.h"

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
  return Error(errno_text(error),
               "A security module or kernel lockdown may forbid it; 'sudo dmesg' can tell.");
}

Error explain_absence(const EventSpec& event) {
  const u32 type = event.attr.type;
  const bool on_core =
      type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE || type == PERF_TYPE_RAW;
  if (!on_core || PmuCatalog().has_core_pmu()) {
    return Error("this machine does not have that event",
                 "'reperf list' shows the events that it has.");
  }
  const Permissions permissions = Permissions::current();
  return Error(formatted("this {}machine has no hardware counters (PMU)",
                         permissions.in_virtual_machine ? "virtual " : ""),
               fix_for_missing_pmu(permissions));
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
  if (is_member)
    return Error("it does not fit into its group",
                 "Make the group smaller, or add :W so that it may be broken up.");
  if (event.machine_wide && task.tid != Tid::none)
    return Error("its PMU cannot follow a task", "Add -a.");
  if (attr.type == PERF_TYPE_BREAKPOINT) {
    return Error("the processor cannot watch that range",
                 "Align the address to the length; x86 cannot watch reads alone.");
  }
  if (attr.has(AttrFlag::exclude_kernel) && !event.levels_chosen) {
    return Error("its PMU cannot leave out the kernel, which this user may not observe",
                 fix_for_paranoid_level(kLevelForKernel));
  }
  return Error("the kernel rejects its settings",
               attr.period != 0
                   ? "Not every PMU can sample: try 'reperf stat', or leave out modifiers and -k."
                   : "Try it without modifiers.");
}

}  // namespace

Error explain_open_failure(const EventGrid& grid, Cell cell, int error) {
  const EventSpec& event = grid.events()[cell.event];
  const Task task = grid.threads()[cell.thread];
  if (event.attr.samples(PERF_SAMPLE_BRANCH_STACK) && (error == EOPNOTSUPP || error == EINVAL)) {
    return Error("its PMU cannot record these branches, and virtual machines seldom can",
                 "Leave out -b and -j; for call chains, use --call-graph fp or dwarf.");
  }
  switch (error) {
    case EACCES:
    case EPERM: return explain_refusal(event, task, error);
    case ENOENT:
    case ENXIO:
    case ENODEV: return explain_absence(event);
    case EINVAL: return explain_rejection(event, grid.leader_of(cell.event) != cell.event, task);
    case EOPNOTSUPP:
      return event.attr.precise_ip > 0 ? Error("its PMU cannot sample that precisely",
                                               "Write fewer p's, or P for the best that works.")
                                       : Error("its PMU cannot do what was asked, such as sampling",
                                               "Try 'reperf stat', or sample on cpu-clock.");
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
