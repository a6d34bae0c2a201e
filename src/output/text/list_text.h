#pragma once

#include <map>
#include <vector>

#include "format/listed_event.h"
#include "format/metrics/metric.h"

namespace reperf {

/// A line for each event, with its kind, and below it its description if it has one.
std::string format_event_list(const std::vector<ListedEvent>& events, bool descriptions,
                              bool encodings);

/// What `list` shows of metrics, in order.
struct MetricListing {
  std::vector<const Metric*> metrics;
  /// Each group's name, with the names of its metrics.
  std::map<std::string, std::vector<std::string>> groups;

  [[nodiscard]] bool empty() const { return metrics.empty() && groups.empty(); }
};

std::string format_metric_list(const MetricListing& listing, bool descriptions, bool formulas);

/// An array with an object for each event, metric and group. The keys are those of later perf's
/// `list --json`.
std::string format_list_as_json(const std::vector<ListedEvent>& events,
                                const MetricListing& metrics);

}  // namespace reperf
