#include "kernel/events/core_events.h"

#include <array>

#include "base/strings/text.h"
#include "kernel/events/event_settings.h"
#include "kernel/machine/permissions.h"

namespace reperf {
namespace {

/// The events of Arm's architecture that the kernel counts for a generic one, in order of choice.
struct ArmEquivalent {
  u32 type;
  u64 config;
  std::string_view aliases;
};

constexpr u64 kCacheMiss = u64{PERF_COUNT_HW_CACHE_RESULT_MISS} << 16;
constexpr auto kArmEquivalents = std::to_array<ArmEquivalent>({
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, "cpu_cycles"},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, "inst_retired"},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES, "l1d_cache"},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, "l1d_cache_refill"},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "br_retired pc_write_retired"},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, "br_mis_pred"},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES, "bus_cycles"},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, "stall_frontend"},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND, "stall_backend"},
    {PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_L1D, "l1d_cache"},
    {PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_L1D | kCacheMiss, "l1d_cache_refill"},
    {PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_L1I, "l1i_cache"},
    {PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_L1I | kCacheMiss, "l1i_cache_refill"},
    {PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_LL, "ll_cache_rd"},
    {PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_LL | kCacheMiss, "ll_cache_miss_rd"},
    {PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_DTLB, "l1d_tlb"},
    {PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_DTLB | kCacheMiss, "l1d_tlb_refill"},
    {PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_ITLB, "l1i_tlb"},
    {PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_ITLB | kCacheMiss, "l1i_tlb_refill"},
    {PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_BPU, "br_pred"},
    {PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_BPU | kCacheMiss, "br_mis_pred"},
});

/// Arm's PMUs take a generic event for one kind of core only from Linux 6.6 on. Without the kind, a
/// task's event would count on the first kind alone.
std::optional<u64> arm_config_for(const EventAttr& attr, const Pmu& pmu) {
  if (running_kernel_version() >= KernelVersion{6, 6}) return std::nullopt;
  for (const auto& [type, config, aliases] : kArmEquivalents) {
    if (type != attr.type || config != (attr.config & PERF_HW_EVENT_MASK)) continue;
    for (const std::string_view alias : split(aliases, " ")) {
      if (!pmu.has_alias(alias)) continue;
      EventSpec native;
      apply_terms(native, alias, &pmu);
      return native.attr.config;
    }
  }
  return std::nullopt;
}

EventRole role_of(u64 config, const Pmu& pmu) {
  constexpr u64 kLoadsConfig = 0x01cd;
  const u64 code = config & 0xffff;
  if (config == kSlotsConfig && pmu.has_alias("slots")) return EventRole::slots;
  if ((config & ~u64{0x0700}) == kFirstTopDownConfig && pmu.has_alias("slots"))
    return EventRole::top_down;
  if ((code == kLoadsConfig || code == kLoadsAuxConfig) && pmu.has_alias("mem-loads-aux"))
    return code == kLoadsConfig ? EventRole::loads : EventRole::loads_aux;
  return EventRole::none;
}

}  // namespace

void classify_event(EventSpec& event, const PmuCatalog& pmus) {
  const EventAttr& attr = event.attr;
  const bool generic = attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_HW_CACHE;
  event.on_core = generic || attr.type == PERF_TYPE_RAW;
  const auto type = generic ? static_cast<u32>(attr.config >> PERF_PMU_TYPE_SHIFT) : attr.type;
  if (event.machine_wide || (type < PERF_TYPE_MAX && type != PERF_TYPE_RAW)) return;
  const Pmu* pmu = pmus.of_type(type);
  if (pmu == nullptr || !pmu->is_core()) return;
  event.on_core = true;
  if (std::ranges::count(pmus.hybrid_cores(), pmu) > 0) event.kind_of_core = type;
  if (generic) {
    event.native_config = arm_config_for(attr, *pmu);
  } else {
    event.role = role_of(attr.config, *pmu);
  }
}

}  // namespace reperf
