#include "format/records/events/event_names.h"

#include <algorithm>
#include <array>

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

constexpr u32 kHardware = PERF_TYPE_HARDWARE;
constexpr u32 kSoftware = PERF_TYPE_SOFTWARE;

constexpr auto kGenericEvents = std::to_array<GenericEvent>({
    {"cycles", "cpu-cycles", kHardware, PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", "", kHardware, PERF_COUNT_HW_INSTRUCTIONS},
    {"cache-references", "", kHardware, PERF_COUNT_HW_CACHE_REFERENCES},
    {"cache-misses", "", kHardware, PERF_COUNT_HW_CACHE_MISSES},
    {"branches", "branch-instructions", kHardware, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-misses", "", kHardware, PERF_COUNT_HW_BRANCH_MISSES},
    {"bus-cycles", "", kHardware, PERF_COUNT_HW_BUS_CYCLES},
    {"stalled-cycles-frontend", "idle-cycles-frontend", kHardware,
     PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
    {"stalled-cycles-backend", "idle-cycles-backend", kHardware,
     PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
    {"ref-cycles", "", kHardware, PERF_COUNT_HW_REF_CPU_CYCLES},
    {"cpu-clock", "", kSoftware, PERF_COUNT_SW_CPU_CLOCK},
    {"task-clock", "", kSoftware, PERF_COUNT_SW_TASK_CLOCK},
    {"page-faults", "faults", kSoftware, PERF_COUNT_SW_PAGE_FAULTS},
    {"context-switches", "cs", kSoftware, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cpu-migrations", "migrations", kSoftware, PERF_COUNT_SW_CPU_MIGRATIONS},
    {"minor-faults", "", kSoftware, PERF_COUNT_SW_PAGE_FAULTS_MIN},
    {"major-faults", "", kSoftware, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
    {"alignment-faults", "", kSoftware, PERF_COUNT_SW_ALIGNMENT_FAULTS},
    {"emulation-faults", "", kSoftware, PERF_COUNT_SW_EMULATION_FAULTS},
    {"dummy", "", kSoftware, PERF_COUNT_SW_DUMMY},
    {"bpf-output", "", kSoftware, PERF_COUNT_SW_BPF_OUTPUT},
    {"cgroup-switches", "", kSoftware, PERF_COUNT_SW_CGROUP_SWITCHES},
});

// Spellings, indexed by the kernel's numbers. The first is the one that we print.
constexpr auto kCaches = std::to_array<std::string_view>(
    {"L1-dcache l1-d l1d L1-data", "L1-icache l1-i l1i L1-instruction", "LLC L2",
     "dTLB d-tlb Data-TLB", "iTLB i-tlb Instruction-TLB", "branch bpu btb bpc", "node"});
constexpr auto kOperations =
    std::to_array<std::string_view>({"load loads read", "store stores write",
                                     "prefetch prefetches speculative-read speculative-load"});
constexpr auto kResults =
    std::to_array<std::string_view>({"refs Reference ops access", "misses miss"});

/// Removes a leading "SPELLING-" or "SPELLING" and returns the spelling's row.
std::optional<u64> take_part(std::string_view& name, std::span<const std::string_view> rows) {
  for (size_t row = 0; row < rows.size(); ++row) {
    for (const std::string_view spelling : split(rows[row], " ")) {
      if (lower_case(name.substr(0, spelling.size())) != lower_case(spelling)) continue;
      if (name.size() > spelling.size() && name[spelling.size()] != '-') continue;
      name.remove_prefix(std::min(name.size(), spelling.size() + 1));
      return row;
    }
  }
  return std::nullopt;
}

bool cache_has_operation(u64 cache, u64 operation) {
  if (cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU) {
    return operation == PERF_COUNT_HW_CACHE_OP_READ;
  }
  return cache != PERF_COUNT_HW_CACHE_L1I || operation != PERF_COUNT_HW_CACHE_OP_WRITE;
}

std::string cache_event_name(u64 cache, u64 operation, u64 result) {
  if (cache >= kCaches.size() || operation >= kOperations.size() || result >= kResults.size()) {
    return "unknown-cache";
  }
  const std::string_view cache_name = split(kCaches[cache], " ")[0];
  const auto operation_names = split(kOperations[operation], " ");
  return result == PERF_COUNT_HW_CACHE_RESULT_MISS
             ? formatted("{}-{}-misses", cache_name, operation_names[0])
             : formatted("{}-{}", cache_name, operation_names[1]);
}

std::string derive_modifiers(const EventAttr& attr) {
  using enum AttrFlag;
  std::string modifiers;
  const bool narrowed = attr.has(exclude_kernel) || attr.has(exclude_user) || attr.has(exclude_hv);
  if (narrowed) {
    if (!attr.has(exclude_kernel)) modifiers += 'k';
    if (!attr.has(exclude_user)) modifiers += 'u';
    if (!attr.has(exclude_hv)) modifiers += 'h';
  }
  modifiers.append(attr.precise_ip, 'p');
  // Any of the modifiers above implies a default for guests; only a departure from it is spelt.
  const bool guests_excluded_by_default = narrowed || attr.precise_ip > 0;
  if (attr.has(exclude_host) || attr.has(exclude_guest) == guests_excluded_by_default) {
    if (!attr.has(exclude_host)) modifiers += 'H';
    if (!attr.has(exclude_guest)) modifiers += 'G';
  }
  return modifiers.empty() ? modifiers : ":" + modifiers;
}

}  // namespace

std::span<const GenericEvent> generic_events() { return kGenericEvents; }

const GenericEvent* find_generic_event(std::string_view name) {
  for (const GenericEvent& event : kGenericEvents) {
    if (!name.empty() && (event.name == name || event.alias == name)) return &event;
  }
  return nullptr;
}

std::optional<u64> find_cache_event(std::string_view name) {
  const auto cache = take_part(name, kCaches);
  if (!cache) return std::nullopt;
  const u64 operation = take_part(name, kOperations).value_or(PERF_COUNT_HW_CACHE_OP_READ);
  const u64 result = take_part(name, kResults).value_or(PERF_COUNT_HW_CACHE_RESULT_ACCESS);
  if (!name.empty() || !cache_has_operation(*cache, operation)) return std::nullopt;
  return *cache | operation << 8 | result << 16;
}

std::vector<std::string> cache_event_names() {
  std::vector<std::string> names;
  for (u64 cache = 0; cache < kCaches.size(); ++cache) {
    for (u64 operation = 0; operation < kOperations.size(); ++operation) {
      if (!cache_has_operation(cache, operation)) continue;
      for (u64 result = 0; result < kResults.size(); ++result) {
        names.push_back(cache_event_name(cache, operation, result));
      }
    }
  }
  return names;
}

std::string derive_event_name(const EventAttr& attr) {
  std::string name = formatted("unknown attr type: {}", attr.type);
  if (attr.type == PERF_TYPE_RAW) {
    name = formatted("raw {:#x}", attr.config);
  } else if (attr.type == PERF_TYPE_HW_CACHE) {
    name =
        cache_event_name(attr.config & 0xff, (attr.config >> 8) & 0xff, (attr.config >> 16) & 0xff);
  } else if (attr.type == PERF_TYPE_TRACEPOINT) {
    return formatted("tracepoint {}", attr.config);
  } else if (attr.type == PERF_TYPE_BREAKPOINT) {
    name = formatted("mem:{:#x}", attr.config1);
  }
  for (const GenericEvent& event : kGenericEvents) {
    if (attr.type == event.type && (attr.config & PERF_HW_EVENT_MASK) == event.config) {
      name = event.name;
    }
  }
  return name + derive_modifiers(attr);
}

}  // namespace reperf
