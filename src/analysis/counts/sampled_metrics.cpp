#include "analysis/counts/sampled_metrics.h"

#include "analysis/counts/stat_metrics.h"

namespace reperf {

std::vector<RowMetric> metrics_of_group(std::span<const TimedRecord> counters) {
  StatTable table;
  for (const TimedRecord& counter : counters) {
    StatRow& row = table.rows.emplace_back();
    row.event = table.events.size();
    row.state = CountState::counted;
    EventSpec& event = table.events.emplace_back();
    event.name = counter.counted_event->name;
    event.attr = counter.counted_event->attr;
    // A StatTable holds the counts of clocks in milliseconds.
    row.value = static_cast<double>(counter.growth) / (event.attr.is_clock() ? kNanosPerMilli : 1);
  }
  derive_metrics(table);
  std::vector<RowMetric> metrics;
  for (const StatRow& row : table.rows)
    metrics.insert(metrics.end(), row.metrics.begin(), row.metrics.end());
  return metrics;
}

}  // namespace reperf
