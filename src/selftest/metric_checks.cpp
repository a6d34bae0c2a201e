#include "selftest/metric_checks.h"

#include <unistd.h>

#include <cmath>

#include "base/strings/formatted.h"
#include "capture/counting/counters.h"
#include "kernel/metrics/metric_plan.h"
#include "selftest/known_loop.h"

namespace reperf {
namespace {

double value_of(const BoundFormula& bound, const Counts& counts) {
  std::vector<EventReading> readings;
  for (const std::vector<u32>& inputs : bound.inputs) {
    EventReading& reading = readings.emplace_back();
    for (const auto& [event, cpu, task, count] : counts.cells) {
      if (std::ranges::count(inputs, counts.events[event].metric_input) == 0) continue;
      reading.count += static_cast<double>(count.value) * static_cast<double>(count.enabled) /
                       static_cast<double>(count.running);
    }
  }
  return bound.formula.evaluate(readings);
}

/// The loop has one branch, which is all but always taken.
CheckResult judge_shares(const MetricPlan& plan, const Counts& counts) {
  double sum = 0;
  for (const BoundMetric& share : plan.metrics) {
    const double value = value_of(share.value, counts);
    sum += value;
    if (share.metric.name.ends_with("bad_speculation") && value > 0.1)
      return judge(false, formatted("a predictable loop has {:.0f}% bad speculation", 100 * value));
  }
  return judge(std::abs(sum - 1) <= 0.05, formatted("the shares add up to {:.0f}%", 100 * sum));
}

CheckResult check_shares(const MetricPlan& plan) {
  Counters counters(plan.events, {.tids = {Tid{::gettid()}}, .inherit = false}, Pid::none, {});
  if (const DroppedEvents& unsupported = counters.counts().unsupported; !unsupported.empty()) {
    const auto& [event, why] = *unsupported.begin();
    const std::string& name = counters.counts().events[event].name;
    return {Verdict::skipped, formatted("cannot count '{}': {}", name, why.what())};
  }
  // Groups that take turns need time before each has had one.
  constexpr int kMostRuns = 16;
  CheckResult result{Verdict::failed};
  for (int runs = 0; runs < kMostRuns && result.verdict == Verdict::failed; ++runs) {
    counters.set_enabled(true);
    run_known_loop();
    counters.set_enabled(false);
    result = judge_shares(plan, counters.read());
  }
  return result;
}

}  // namespace

CheckResult check_top_down_metrics(const CheckContext& context) {
  const EventSources& sources = context.sources;
  const MetricCatalog catalog = sources.tables.metrics(sources.pmus);
  std::vector<MetricChoice> choices;
  for (const Metric* metric : catalog.select("TopdownL1")) {
    if (metric->unit == "%") choices.push_back({metric, false});
  }
  std::vector<const Pmu*> kinds = sources.pmus.hybrid_cores();
  if (kinds.empty()) kinds.push_back(nullptr);
  CheckResult result{Verdict::skipped, "reperf has no top-down metrics for this machine"};
  for (const Pmu* kind : kinds) {
    ScopedAffinity affinity;
    if (kind != nullptr && !move_to_cores_of(*kind, affinity)) continue;
    const MetricPlan plan =
        plan_metrics(catalog, choices, {.thresholds = false, .core_kind = kind}, sources);
    // Some cores tell only their stalls, which are no whole.
    if (plan.metrics.size() < 4) continue;
    result = check_shares(plan);
    if (result.verdict == Verdict::ok) continue;
    if (kind != nullptr) result.reason += formatted(" on {}", kind->name());
    break;
  }
  return result;
}

}  // namespace reperf
