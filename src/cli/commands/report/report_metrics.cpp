#include "cli/commands/report/report_metrics.h"

#include "base/strings/formatted.h"
#include "format/metrics/recorded_metrics.h"

namespace reperf {
namespace {

bool needs_elapsed_time(const BoundMetric& metric) {
  return std::ranges::any_of(metric.value.inputs, &std::vector<u32>::empty);
}

/// Names come from files, and become headings.
BoundMetrics fit_for_rows(BoundMetrics metrics) {
  std::erase_if(metrics, needs_elapsed_time);
  for (BoundMetric& each : metrics) each.metric.name = printable(each.metric.name);
  return metrics;
}

BoundMetrics usual_row_metrics(const std::string& cpu_id, std::span<const std::string> events) {
  if (events.size() < 2) return {};
  BoundMetrics metrics = metrics_of_recording(cpu_id, events);
  // Those in no group only serve other formulas.
  std::erase_if(metrics, [](const BoundMetric& each) { return each.metric.groups.empty(); });
  return fit_for_rows(std::move(metrics));
}

/// Empty for a group that lacks their events.
BoundMetrics named_row_metrics(const MetricOptions& named, const std::string& cpu_id,
                               std::span<const std::string> events) {
  return fit_for_rows(named.bind_to_recording(cpu_id, events, MissingEvents::leave_out));
}

void check_named_metrics(const MetricOptions& named, const Recording& recording) {
  const std::string& cpu_id = recording.features.cpu_id;
  std::vector<std::string> events;
  for (const RecordedEvent& event : recording.events) events.push_back(event.name);
  const BoundMetrics wanted = named.bind_to_recording(cpu_id, events, MissingEvents::refuse);
  if (std::ranges::all_of(wanted, needs_elapsed_time)) {
    throw Error(formatted("the metric '{}' needs {}, which a row does not have",
                          printable(wanted[0].metric.name), kDurationEvent),
                "Record cpu-clock in the group, and divide by that.");
  }
  const std::vector<EventSpan> groups = event_groups(recording);
  // Without groups, all events share one table.
  if (groups.size() == events.size()) return;
  for (const EventSpan& group : groups) {
    const auto members = std::span(events).subspan(raw(group.first), group.count);
    if (!named_row_metrics(named, cpu_id, members).empty()) return;
  }
  throw Error(formatted("the events of the metric '{}' are in different groups",
                        printable(wanted[0].metric.name)),
              "Record them as one, such as -e '{cycles,instructions}:S'.");
}

}  // namespace

void add_row_metrics(HistogramOptions& options, const MetricOptions& named,
                     const Recording& recording) {
  const std::string& cpu_id = recording.features.cpu_id;
  if (!named.any()) {
    if (options.keys.weighing == Weighing::periods)
      options.metrics_over = std::bind_front(usual_row_metrics, cpu_id);
    return;
  }
  if (options.keys.weighing != Weighing::periods) {
    throw Error("metrics come from events' counts, and these rows are of accesses or branches",
                "Add --no-branch-stack, or leave out --mem-mode.");
  }
  if (options.grouping == Grouping::none)
    throw Error("metrics need their events side by side", "Leave out --no-group.");
  check_named_metrics(named, recording);
  options.grouping = Grouping::forced;
  options.metrics_over = std::bind_front(named_row_metrics, std::cref(named), cpu_id);
}

}  // namespace reperf
