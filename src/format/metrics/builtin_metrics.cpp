#include "format/metrics/builtin_metrics.h"

#include <algorithm>

#include "base/strings/text.h"
#include "format/metrics/builtin_tables.h"
#include "format/metrics/cpu_pattern.h"

namespace reperf {
namespace {

/// These need only the kernel's generic events.
constexpr auto kGenericMetrics = std::to_array<MetricRow>({
    {"ipc", "instructions / cycles", "", "Summary", "Instructions per cycle"},
    {"insn_per_cycle", "instructions / cycles", "1instructions", "",
     "The same as ipc, as perf names it"},
    {"cpi", "cycles / instructions", "", "", "Cycles per instruction"},
    {"cycles_frequency", "cycles / task\\-clock", "1GHz", "Summary",
     "Cycles per second of CPU time"},
    {"branch_miss_rate", "branch\\-misses / branches", "100%", "Summary;Branch",
     "Share of branches that were mispredicted", "", "branch_miss_rate > 0.05"},
    {"branch_mpki", "1000 * branch\\-misses / instructions", "1MPKI", "Branch",
     "Mispredicted branches per thousand instructions"},
    {"l1d_miss_rate", "L1\\-dcache\\-load\\-misses / L1\\-dcache\\-loads", "100%", "Summary;Cache",
     "Misses of the first-level data cache, as a share of its loads", "", "l1d_miss_rate > 0.05"},
    {"l1d_mpki", "1000 * L1\\-dcache\\-load\\-misses / instructions", "1MPKI", "Cache",
     "Misses of the first-level data cache per thousand instructions"},
    {"l1i_mpki", "1000 * L1\\-icache\\-load\\-misses / instructions", "1MPKI", "Cache",
     "Misses of the first-level instruction cache per thousand instructions"},
    {"llc_miss_rate", "LLC\\-load\\-misses / LLC\\-loads", "100%", "Cache",
     "Share of the loads from the last-level cache that missed it", "", "llc_miss_rate > 0.05"},
    {"llc_mpki", "1000 * LLC\\-load\\-misses / instructions", "1MPKI", "Summary;Cache",
     "Loads that missed the last-level cache per thousand instructions"},
    {"dtlb_miss_rate", "dTLB\\-load\\-misses / dTLB\\-loads", "100%", "TLB",
     "Misses of the data TLB, as a share of its loads", "", "dtlb_miss_rate > 0.05"},
    {"dtlb_mpki", "1000 * dTLB\\-load\\-misses / instructions", "1MPKI", "Summary;TLB",
     "Misses of the data TLB per thousand instructions"},
    {"itlb_mpki", "1000 * iTLB\\-load\\-misses / instructions", "1MPKI", "TLB",
     "Misses of the instruction TLB per thousand instructions"},
    {"CPUs_utilized", "task\\-clock / (1e9 * duration_time)", "1CPUs", "Software",
     "CPU time over elapsed time"},
    {"cs_per_second", "1e9 * context\\-switches / task\\-clock", "1/sec", "Software",
     "Context switches per second of CPU time"},
    {"migrations_per_second", "1e9 * cpu\\-migrations / task\\-clock", "1/sec", "Software",
     "Moves to another CPU per second of CPU time"},
    {"page_faults_per_second", "1e9 * page\\-faults / task\\-clock", "1/sec", "Software",
     "Page faults per second of CPU time"},
});

/// What `stat -T` and `stat --smi-cost` show on Intel's cores, from events that the kernel names.
constexpr auto kIntelKernelMetrics = std::to_array<MetricRow>({
    {"tsx_transactional_cycles", "cpu@cycles\\-t@ / cycles", "100%", "transaction",
     "Share of the cycles that were spent in transactions"},
    {"tsx_aborted_cycles", "max(cpu@cycles\\-t@ - cpu@cycles\\-ct@, 0) / cycles", "100%",
     "transaction", "Share of the cycles that were spent in transactions that then aborted"},
    {"tsx_cycles_per_transaction", "cpu@cycles\\-t@ / cpu@tx\\-start@", "1cycles", "transaction",
     "Cycles in transactions for each one that was started"},
    {"tsx_cycles_per_elision", "cpu@cycles\\-t@ / cpu@el\\-start@", "1cycles", "transaction",
     "Cycles in transactions for each lock that was elided"},
    {"smi_cycles", "max(msr@aperf@ - cycles, 0) / msr@aperf@ if msr@smi@ > 0 else 0", "100%", "smi",
     "Share of the cycles in system management mode; it is right only with --smi-cost"},
    {"smi_num", "msr@smi@", "1SMI#", "smi", "System management interrupts"},
});

bool is_among_processors(std::string_view patterns, std::string_view cpu_id) {
  return std::ranges::any_of(split(patterns, " "), [&](std::string_view pattern) {
    return matches_cpu_id(pattern, cpu_id);
  });
}

/// The processor's designs of core, by PMU, with the large cores first. The first that matches
/// stands for each.
std::map<std::string_view, const CoreDesign*, std::greater<>> designs_of(std::string_view cpu_id) {
  std::map<std::string_view, const CoreDesign*, std::greater<>> found;
  const auto designs = cpu_id.starts_with("GenuineIntel")   ? intel_designs()
                       : cpu_id.starts_with("AuthenticAMD") ? amd_designs()
                                                            : arm_designs();
  for (const CoreDesign& design : designs) {
    if (is_among_processors(design.processors, cpu_id)) found.emplace("", &design);
    if (is_among_processors(design.hybrid_processors, cpu_id))
      found.emplace(design.hybrid_pmu, &design);
  }
  return found;
}

void add_metric_rows(MetricRows rows, std::string_view pmu, MetricCatalog& catalog) {
  for (const MetricRow& row : rows) {
    Metric metric;
    metric.name = row.name;
    metric.formula = row.formula;
    metric.threshold = row.threshold;
    metric.description = row.description;
    for (const std::string_view group : split(row.groups, ";")) metric.groups.emplace_back(group);
    std::tie(metric.scale, metric.unit) = parse_scale_and_unit(row.unit);
    metric.pmu = pmu;
    metric.sample_with = row.sample_with;
    catalog.add(std::move(metric));
  }
}

}  // namespace

BuiltinEvents builtin_events(std::string_view cpu_id) {
  BuiltinEvents events;
  for (const auto& [pmu, design] : designs_of(cpu_id)) {
    for (const std::string_view list : design->events) {
      for (std::string_view entry : split(list, " ")) {
        const std::string_view name = take_until(entry, '=');
        events.push_back({name, parse_integer<u64>(entry, 16).value_or(0), pmu});
      }
    }
  }
  return events;
}

MetricCatalog builtin_metrics(std::string_view cpu_id) {
  MetricCatalog catalog;
  add_metric_rows(kGenericMetrics, "", catalog);
  if (cpu_id.starts_with("GenuineIntel")) add_metric_rows(kIntelKernelMetrics, "", catalog);
  for (const auto& [pmu, design] : designs_of(cpu_id)) {
    for (const MetricRows rows : design->metrics) add_metric_rows(rows, pmu, catalog);
  }
  return catalog;
}

}  // namespace reperf
