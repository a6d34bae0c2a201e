#include "analysis/compare/counted_measures.h"

#include <cmath>
#include <deque>
#include <set>

#include "base/strings/formatted.h"

namespace reperf {

std::vector<MeasuredValue> counted_measures(const StatTable& table, const BoundMetrics& metrics) {
  struct NamedSum {
    const EventSpec* first;
    std::set<u32> kinds;
    CountSum sum;
  };
  std::deque<NamedSum> sums;
  for (const StatRow& row : table.rows) {
    const EventSpec& event = table.events[row.event];
    if (event.metric_input) continue;
    const auto same = std::ranges::find_if(sums, [&](const NamedSum& each) {
      return event.kind_of_core != 0 && each.first->written == event.written &&
             !each.kinds.contains(event.kind_of_core);
    });
    NamedSum& own =
        same != sums.end() ? *same : sums.emplace_back(NamedSum{&event, {}, CountSum(table)});
    own.kinds.insert(event.kind_of_core);
    own.sum.add(row);
  }

  std::vector<MeasuredValue> values;
  for (const NamedSum& each : sums) {
    const StatRow total = each.sum.total();
    MeasuredValue& entry = values.emplace_back();
    entry.measure.name = each.kinds.size() > 1 ? each.first->written : each.first->name;
    entry.measure.unit = each.first->unit;
    entry.value = total.state == CountState::counted ? total.value : std::nan("");
  }
  const size_t first_metric = values.size();
  for (const BoundMetric& bound : metrics) {
    const Metric& metric = bound.metric;
    MeasuredValue& entry = values.emplace_back();
    entry.measure.name =
        metric.pmu.empty() ? metric.name : formatted("{}/{}/", metric.pmu, metric.name);
    entry.measure.unit = metric.unit;
    entry.value = std::nan("");
  }
  for (const MetricValue& figure : evaluate_metrics(metrics, table)) {
    if (std::isfinite(figure.value)) values[first_metric + figure.metric].value = figure.value;
  }
  return values;
}

}  // namespace reperf
