#include "analysis/counts/top_down.h"

#include <cmath>

#include "base/strings/text.h"

namespace reperf {
namespace {

struct CauseRow {
  /// The makers' names for its metric, less "tma_".
  std::string_view metrics;
  /// The first name of the share that it is a part of.
  std::string_view parent;
  std::string_view name;
  std::string_view meaning;
};

constexpr std::string_view kUsefulWork = "retiring";

/// Each share of level 1 is followed by its parts.
constexpr auto kCauses = std::to_array<CauseRow>({
    {"frontend_bound frontend_stalled_cycles", "", "the front end",
     "the core waits for instructions to be fetched and decoded"},
    {"fetch_latency frontend_bound_latency", "frontend_bound", "fetch latency",
     "the core waits for code that missed a cache or TLB, or for a jump's target"},
    {"fetch_bandwidth frontend_bound_bandwidth", "frontend_bound", "fetch bandwidth",
     "instructions are decoded more slowly than they could run"},
    {"bad_speculation", "", "bad speculation",
     "the core throws work away, mostly after mispredicted branches"},
    {"branch_mispredicts bad_speculation_mispredicts", "bad_speculation", "mispredicted branches",
     "the core throws away what it ran on the wrong path"},
    {"machine_clears bad_speculation_pipeline_restarts", "bad_speculation", "pipeline restarts",
     "the core starts over, as after a conflict in memory order or a write to code"},
    {"backend_bound backend_stalled_cycles", "", "the back end",
     "the core waits for data or for its execution units"},
    {"memory_bound backend_bound_memory", "backend_bound", "memory access",
     "the core waits for loads and stores"},
    {"core_bound backend_bound_cpu", "backend_bound", "execution",
     "operations wait for each other's results or for a busy unit"},
    {"smt_contention", "", "the core's other thread", "two threads compete for one core"},
    {kUsefulWork, "", "useful work", "the way to go faster is to run fewer instructions"},
    {"heavy_operations retiring_microcode", kUsefulWork, "complex instructions",
     "the way to go faster is to replace those that need microcode or several operations"},
    {"light_operations retiring_fastpath", kUsefulWork, "simple instructions",
     "the way to go faster is to run fewer of them"},
});

const CauseRow* cause_of_metric(std::string_view name) {
  strip_start(name, "tma_");
  const auto* const found = std::find_if(kCauses.begin(), kCauses.end(), [&](const CauseRow& row) {
    return is_one_of(name, row.metrics);
  });
  return found != kCauses.end() ? found : nullptr;
}

struct CountedCause {
  const CauseRow* cause;
  const Metric* metric;
  double percent;
};

/// The shares of one kind of core in one cgroup.
struct CoreShares {
  std::vector<CountedCause> causes;
  /// How long it ran.
  u64 nanos = 0;

  /// Among those of level 1 if `parent` is null.
  [[nodiscard]] const CountedCause* largest(const CauseRow* parent) const {
    const CountedCause* best = nullptr;
    for (const CountedCause& each : causes) {
      const std::string_view own = each.cause->parent;
      const bool is_part =
          parent != nullptr ? !own.empty() && is_one_of(own, parent->metrics) : own.empty();
      if (is_part && (best == nullptr || each.percent > best->percent)) best = &each;
    }
    return best;
  }
};

}  // namespace

void sort_as_top_down_tree(BoundMetrics& metrics) {
  const auto rank = [](const BoundMetric& bound) {
    const CauseRow* cause = cause_of_metric(bound.metric.name);
    return std::tuple(cause == nullptr, cause != nullptr && bound.metric.pmu != "cpu_core", cause);
  };
  std::stable_sort(metrics.begin(), metrics.end(),
                   [&](const BoundMetric& a, const BoundMetric& b) { return rank(a) < rank(b); });
}

std::optional<TopDownCause> largest_cause(const BoundMetrics& metrics, const StatTable& table) {
  std::map<std::pair<std::string, std::string>, CoreShares> all;
  for (const MetricValue& figure : evaluate_metrics(metrics, table)) {
    const Metric& metric = metrics[figure.metric].metric;
    const CauseRow* cause = cause_of_metric(metric.name);
    if (cause == nullptr || std::isnan(figure.value)) continue;
    const StatRow& row = table.rows[figure.row];
    CoreShares& shares = all[{metric.pmu, table.events[row.event].cgroup}];
    shares.causes.push_back({cause, &metric, figure.value});
    shares.nanos = std::max(shares.nanos, row.running_nanos);
  }
  // Whole CPUs all run equally long. Then cpu_core wins, whose name comes last.
  const auto busiest = std::max_element(all.rbegin(), all.rend(), [](const auto& a, const auto& b) {
    return a.second.nanos + a.second.nanos / 10 < b.second.nanos;
  });
  const CountedCause* first = busiest != all.rend() ? busiest->second.largest(nullptr) : nullptr;
  // A hypervisor may accept events that it does not count. The remainder then gets every slot.
  const auto is_blank = [](const CountedCause& each) {
    return each.cause->metrics == kUsefulWork && each.percent <= 0;
  };
  if (first == nullptr || std::ranges::any_of(busiest->second.causes, is_blank))
    return std::nullopt;
  const CountedCause* second = busiest->second.largest(first->cause);
  const CountedCause& chosen = second != nullptr ? *second : *first;
  return TopDownCause{.name = chosen.cause->name,
                      .meaning = chosen.cause->meaning,
                      .percent = chosen.percent,
                      .whole = chosen.metric->name.ends_with("cycles") ? "cycles" : "slots",
                      .is_useful_work = first->cause->metrics == kUsefulWork,
                      .metric = chosen.metric,
                      .cgroup = busiest->first.second};
}

}  // namespace reperf
