#include "selftest/requirements.h"

#include <sys/mman.h>

#include <cerrno>

#include "base/files/file.h"
#include "kernel/machine/running_kernel.h"
#include "kernel/machine/topology.h"
#include "kernel/opening/event_grid.h"
#include "kernel/opening/ring.h"

namespace reperf {
namespace {

/// A descriptor or a negated errno, for this thread or else for a whole CPU.
int open_plainly(u32 type, u64 config, Cpu cpu = Cpu::any, u64 period = 0) {
  EventAttr attr{.type = type, .config = config, .period = period};
  for (const AttrFlag flag : {AttrFlag::disabled, AttrFlag::exclude_kernel, AttrFlag::exclude_hv})
    attr.set(flag);
  return open_kernel_event({attr, cpu == Cpu::any ? 0 : -1, cpu, -1, false});
}

bool is_refusal(int result) { return result == -EACCES || result == -EPERM || result == -ENOSYS; }

bool is_refused(u32 type, u64 config, Cpu cpu = Cpu::any) {
  const int result = open_plainly(type, config, cpu);
  return !UniqueFd(result) && is_refusal(result);
}

bool is_hardware_withheld(u64 config, u64 period = 0) {
  const int result = open_plainly(PERF_TYPE_HARDWARE, config, Cpu::any, period);
  return !UniqueFd(result) &&
         (is_refusal(result) || result == -ENOENT || result == -ENODEV || result == -EOPNOTSUPP);
}

/// Mapping a ring fails with EPERM once the user has locked all the memory that is allowed.
bool is_ring_withheld() {
  const int result = open_plainly(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
  const UniqueFd event(result);
  if (!event) return is_refusal(result);
  const size_t size = 2 * page_size();
  void* const ring = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, event.get(), 0);
  if (ring == MAP_FAILED) return errno == EPERM;
  ::munmap(ring, size);
  return false;
}

bool is_openat_withheld(const Tracefs& tracefs) {
  return tracefs.obstacle() || tracefs.find("syscalls", "sys_enter_openat").empty() ||
         is_refused(PERF_TYPE_TRACEPOINT, tracefs.id_of(kOpenatEvent));
}

}  // namespace

bool is_withheld(Requirement requirement, const EventSources& sources) {
  switch (requirement) {
    case Requirement::none: return false;
    case Requirement::own_tasks: return is_refused(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
    case Requirement::ring: return is_ring_withheld();
    case Requirement::whole_cpus:
      return is_refused(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, Topology().online().front());
    case Requirement::openat_tracepoint: return is_openat_withheld(sources.tracefs);
    case Requirement::cycles: return is_hardware_withheld(PERF_COUNT_HW_CPU_CYCLES);
    case Requirement::instructions: return is_hardware_withheld(PERF_COUNT_HW_INSTRUCTIONS);
    case Requirement::branches: return is_hardware_withheld(PERF_COUNT_HW_BRANCH_INSTRUCTIONS);
    case Requirement::cycle_samples:
      return is_hardware_withheld(PERF_COUNT_HW_CPU_CYCLES, 1'000'000) || is_ring_withheld();
  }
  return false;
}

}  // namespace reperf
