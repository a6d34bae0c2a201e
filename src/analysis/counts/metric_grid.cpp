#include "analysis/counts/metric_grid.h"

#include <cmath>

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

/// The figure with its column's heading as its unit. Those that stat derives by default rely on
/// their row to say which event they are of, and change their unit with their size.
RowMetric standing_alone(RowMetric figure, const StatRow& row, const EventSpec& event) {
  if (figure.number) {
    if (!figure.pmu.empty()) figure.unit += formatted(" [{}]", printable(figure.pmu));
    return figure;
  }
  if (row.running_nanos < row.enabled_nanos)
    figure.seen = static_cast<double>(row.running_nanos) / static_cast<double>(row.enabled_nanos);
  const std::string name = printable(event.name);
  const std::string unit = figure.unit.substr(figure.unit.find_first_not_of("% "));
  if (unit.ends_with("/sec")) {
    figure.value *= std::pow(1000, std::string_view("/KMG").find(unit[0]));
    figure.unit = name + "/sec";
  } else if (unit.starts_with("of ")) {
    figure.unit = formatted("{} {}", name, unit);
  } else {
    const bool is_plain = name.find_first_of("/:") == std::string::npos;
    figure.unit = is_plain ? unit : formatted("{} [{}]", unit, name);
  }
  return figure;
}

}  // namespace

double MetricGrid::Row::seen() const {
  double least = 1;
  for (const std::optional<RowMetric>& figure : figures) {
    if (figure && !std::isnan(figure->value)) least = std::min(least, figure->seen);
  }
  return least;
}

MetricGrid make_metric_grid(const StatTable& table, std::vector<std::string> headings) {
  std::vector<std::pair<const StatRow*, RowMetric>> figures;
  for (const StatRow& row : table.rows) {
    for (const RowMetric& figure : row.metrics)
      figures.emplace_back(&row, standing_alone(figure, row, table.events[row.event]));
  }
  MetricGrid grid{std::move(headings), {}};
  std::map<std::string, size_t> columns;
  for (const std::string& heading : grid.headings) columns.emplace(heading, columns.size());

  // Metrics stand in the order in which they were named, and not in that of their events.
  std::vector<const RowMetric*> in_order;
  in_order.reserve(figures.size());
  for (const auto& [row, figure] : figures) in_order.push_back(&figure);
  std::stable_sort(in_order.begin(), in_order.end(),
                   [](const RowMetric* a, const RowMetric* b) { return a->number < b->number; });
  for (const RowMetric* figure : in_order) {
    if (columns.emplace(figure->unit, columns.size()).second) grid.headings.push_back(figure->unit);
  }

  std::map<std::pair<std::string, std::string>, size_t> positions;
  for (const auto& [row, figure] : figures) {
    const auto [entry, is_new] =
        positions.emplace(std::pair(row->place, table.events[row->event].cgroup), grid.rows.size());
    if (is_new) grid.rows.push_back({row, std::vector<std::optional<RowMetric>>(columns.size())});
    grid.rows[entry->second].figures[columns[figure.unit]] = figure;
  }
  if (table.aggregation == Aggregation::cpu) {
    // Each kind of core's events list their own CPUs.
    std::stable_sort(grid.rows.begin(), grid.rows.end(), [](const auto& a, const auto& b) {
      return std::pair(a.place->place.size(), a.place->place) <
             std::pair(b.place->place.size(), b.place->place);
    });
  }
  return grid;
}

}  // namespace reperf
