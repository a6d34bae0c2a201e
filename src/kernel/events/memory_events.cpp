#include "kernel/events/memory_events.h"

#include "base/error.h"
#include "base/strings/formatted.h"

namespace reperf {
namespace {

/// perf's default, which leaves out most hits in the first two levels of cache.
constexpr u32 kDefaultLeastLatency = 30;

bool filters_by_latency(const Pmu& pmu) { return pmu.has_field("ldlat"); }

Error latency_is_not_filtered(const Pmu& pmu) {
  return Error(formatted("the PMU {} cannot choose loads by their latency", pmu.name()),
               "Leave out --ldlat.");
}

void add_core_events(const Pmu& pmu, const AccessChoice& choice, std::vector<MemoryEvent>& events) {
  if (choice.loads && pmu.has_alias("mem-loads")) {
    if (choice.least_latency && !filters_by_latency(pmu)) throw latency_is_not_filtered(pmu);
    const std::string latency =
        filters_by_latency(pmu)
            ? formatted(",ldlat={}", choice.least_latency.value_or(kDefaultLeastLatency))
            : "";
    events.push_back({"ldlat-loads", formatted("{}/mem-loads{}/P", pmu.name(), latency)});
  }
  if (choice.stores && pmu.has_alias("mem-stores"))
    events.push_back({"ldlat-stores", formatted("{}/mem-stores/P", pmu.name())});
}

/// AMD's Instruction-Based Sampling follows one operation at a time, of any kind.
MemoryEvent instruction_based_event(const Pmu& pmu, const AccessChoice& choice) {
  if (!choice.loads || !choice.stores) {
    throw Error("AMD's IBS samples all operations, and cannot choose loads or stores",
                "Record both, and tell them apart with 'reperf mem report --sort +op'.");
  }
  if (!choice.least_latency) return {"mem-ldst", "ibs_op//"};
  if (!filters_by_latency(pmu)) throw latency_is_not_filtered(pmu);
  constexpr u32 kStep = 128;
  constexpr u32 kMost = 2048;
  const u32 latency = *choice.least_latency;
  if (latency < kStep || latency > kMost) {
    throw Error(formatted("AMD's IBS cannot choose loads of {} cycles or more", latency),
                formatted("Give --ldlat a number from {} to {}.", kStep, kMost));
  }
  return {"mem-ldst", formatted("ibs_op/ldlat={}/", latency)};
}

Error no_memory_events(const PmuCatalog& pmus) {
  constexpr std::string_view kFaults =
      "Page faults have data addresses on every machine: reperf mem record -e page-faults.";
  if (!pmus.matching("arm_spe").empty()) {
    return Error("this processor describes memory accesses through SPE, which reperf cannot decode",
                 std::string(kFaults));
  }
  return Error(
      "this machine cannot sample memory accesses",
      formatted("That needs Intel's PEBS or AMD's IBS, which virtual machines seldom get. {}",
                kFaults));
}

}  // namespace

std::vector<MemoryEvent> choose_memory_events(const PmuCatalog& pmus, const AccessChoice& choice) {
  if (choice.least_latency && !choice.loads)
    throw Error("--ldlat chooses among loads, and only stores are asked for", "Leave it out.");
  std::vector<const Pmu*> cores = pmus.hybrid_cores();
  const Pmu* instruction_based = nullptr;
  for (const Pmu& pmu : pmus.all()) {
    if (pmu.name() == "cpu" && cores.empty()) cores.push_back(&pmu);
    if (pmu.name() == "ibs_op") instruction_based = &pmu;
  }
  if (instruction_based != nullptr) return {instruction_based_event(*instruction_based, choice)};
  std::vector<MemoryEvent> events;
  for (const Pmu* core : cores) add_core_events(*core, choice, events);
  if (events.empty()) throw no_memory_events(pmus);
  return events;
}

}  // namespace reperf
