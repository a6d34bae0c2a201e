#include "kernel/opening/watchdog.h"

#include <cerrno>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "kernel/machine/running_kernel.h"

namespace reperf {
namespace {

/// The watchdog counts cycles, so a group leaves it room if it can take one more such event.
bool has_room_for_cycles(const EventGrid& grid, size_t member, const EventOpener& opener) {
  const EventAttr cycles = watchdog_stand_in(grid.events()[member]);
  for (size_t at = member; at < grid.size(); at += grid.events().size()) {
    if (grid.fd(at) < 0) continue;
    const int leader = grid.fd(at - member + grid.leader_of(member));
    const int result = opener(grid.request_for(grid.cell(at), cycles, leader));
    return UniqueFd(result) || result != -EINVAL;
  }
  return true;
}

}  // namespace

bool is_watchdog_on() { return kernel_setting("nmi_watchdog").value_or(0) != 0; }

EventAttr watchdog_stand_in(const EventSpec& like) {
  EventAttr cycles = attr_to_open(like);
  if (like.native_config) {
    constexpr u64 kArmCycles = 0x11;
    cycles.config = kArmCycles;
  } else {
    cycles.type = PERF_TYPE_HARDWARE;
    cycles.config = u64{like.kind_of_core} << PERF_PMU_TYPE_SHIFT | PERF_COUNT_HW_CPU_CYCLES;
  }
  cycles.period = cycles.sample_type = cycles.config1 = cycles.config2 = 0;
  cycles.precise_ip = 0;
  for (const AttrFlag flag : {AttrFlag::freq, AttrFlag::pinned, AttrFlag::exclusive})
    cycles.set(flag, false);
  return cycles;
}

std::vector<size_t> groups_starved_by_watchdog(const EventGrid& grid, const EventOpener& opener) {
  const EventSpecs& events = grid.events();
  std::vector<size_t> starved;
  std::optional<bool> is_on;
  for (size_t leader = 0; leader < events.size(); leader = group_of(events, leader).end) {
    std::vector<size_t> on_core;
    for (size_t member = leader, end = group_of(events, leader).end; member < end; ++member) {
      if (events[member].on_core && !grid.is_dropped(member)) on_core.push_back(member);
    }
    if (on_core.size() < 2) continue;
    if (!is_on) is_on = is_watchdog_on();
    if (*is_on && !has_room_for_cycles(grid, on_core.back(), opener)) starved.push_back(leader);
  }
  return starved;
}

Error watchdog_obstacle() {
  return Error("the group needs every counter, and the NMI watchdog holds one",
               "Make the group smaller, add :W so that it may be broken up, or free the counter: "
               "sudo sysctl kernel.nmi_watchdog=0");
}

void warn_of_watchdog(const EventGrid& grid, const EventOpener& opener, const Notify& warn) {
  if (!warn) return;
  for (const size_t leader : groups_starved_by_watchdog(grid, opener)) {
    const Error why = watchdog_obstacle();
    warn(formatted("Expect no samples from the group of {}: {}. {}",
                   printable(grid.events()[leader].name), why.what(), why.fix()));
  }
}

}  // namespace reperf
