#include "analysis/counts/metric_values.h"

#include <cmath>

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

/// The rows of one place and cgroup.
struct PlaceRows {
  size_t first = 0;
  std::multimap<u32, size_t> by_input;
};

class MetricEvaluator {
 public:
  explicit MetricEvaluator(const StatTable& table) : table_(table) {
    std::map<std::pair<std::string_view, std::string_view>, size_t> positions;
    for (size_t row = 0; row < table.rows.size(); ++row) {
      const EventSpec& event = table.events[table.rows[row].event];
      const auto [entry, is_new] = positions.emplace(
          std::pair<std::string_view, std::string_view>(table.rows[row].place, event.cgroup),
          places_.size());
      if (is_new) places_.push_back({row, {}});
      if (!event.metric_input) continue;
      places_[entry->second].by_input.emplace(*event.metric_input, row);
      // A tool event has one row, which holds for every place.
      if (event.tool != ToolEvent::none) tool_rows_.emplace(*event.metric_input, row);
    }
    for (const EventSpec& event : table.events) {
      if (event.metric_input) ++boxes_[{*event.metric_input, event.cgroup}];
    }
  }

  [[nodiscard]] const std::vector<PlaceRows>& places() const { return places_; }

  /// Nothing if the place lacks one of its events.
  [[nodiscard]] std::optional<MetricValue> evaluate(const BoundFormula& bound,
                                                    const PlaceRows& place) const {
    MetricValue result{.row = place.first};
    std::vector<EventReading> readings;
    bool is_anchored = false;
    for (const std::vector<u32>& inputs : bound.inputs) {
      if (inputs.empty()) {
        readings.push_back({static_cast<double>(table_.elapsed_nanos) / kNanosPerSecond});
        continue;
      }
      const std::vector<size_t> rows = rows_of(inputs, place);
      if (rows.empty()) return std::nullopt;
      if (!is_anchored && table_.rows[rows[0]].place == table_.rows[place.first].place)
        std::tie(result.row, is_anchored) = std::pair(rows[0], true);
      readings.push_back(read(rows, result.seen));
    }
    result.value = bound.formula.evaluate(readings);
    return result;
  }

 private:
  [[nodiscard]] std::vector<size_t> rows_of(const std::vector<u32>& inputs,
                                            const PlaceRows& place) const {
    std::vector<size_t> rows;
    for (const u32 input : inputs) {
      const auto [first, end] = place.by_input.equal_range(input);
      for (auto entry = first; entry != end; ++entry) rows.push_back(entry->second);
      if (first == end && tool_rows_.contains(input)) rows.push_back(tool_rows_.at(input));
    }
    return rows;
  }

  /// Sums the rows, and lowers `seen` to the share of the time that they cover.
  [[nodiscard]] EventReading read(const std::vector<size_t>& rows, double& seen) const {
    EventReading reading{.count = 0, .sources = 0, .cpus = 0};
    CountSum sum(table_);
    for (const size_t index : rows) {
      const StatRow& row = table_.rows[index];
      const EventSpec& event = table_.events[row.event];
      sum.add(row);
      reading.sources += boxes_.at({event.metric_input.value_or(0), event.cgroup});
      reading.cpus += row.cpus;
    }
    const StatRow total = sum.total();
    const EventSpec& event = table_.events[total.event];
    reading.count = total.value / (event.tool != ToolEvent::none ? kNanosPerSecond : event.scale);
    // An event that was never enabled, as for a task that slept, missed nothing.
    if (total.state == CountState::not_supported ||
        (total.state == CountState::not_counted &&
         (total.enabled_nanos > 0 || event.tool != ToolEvent::none)))
      reading.count = NAN;
    if (total.running_nanos < total.enabled_nanos) {
      seen = std::min(seen, static_cast<double>(total.running_nanos) /
                                static_cast<double>(total.enabled_nanos));
    }
    return reading;
  }

  const StatTable& table_;
  std::vector<PlaceRows> places_;
  std::map<u32, size_t> tool_rows_;
  std::map<std::pair<u32, std::string_view>, unsigned> boxes_;
};

/// perf's one decimal, or two without a unit, but more where those would show next to nothing.
int decimals_for(const Metric& metric, double value) {
  constexpr int kMostDecimals = 9;
  if (metric.unit == "%") return 1;
  const int least = metric.unit.empty() ? 2 : 1;
  if (value == 0 || std::isnan(value)) return least;
  const int for_two_digits = 1 - static_cast<int>(std::floor(std::log10(std::abs(value))));
  return std::clamp(for_two_digits, least, kMostDecimals);
}

}  // namespace

std::vector<MetricValue> evaluate_metrics(const BoundMetrics& metrics, const StatTable& table) {
  const MetricEvaluator evaluator(table);
  std::vector<MetricValue> values;
  for (const PlaceRows& place : evaluator.places()) {
    for (size_t index = 0; index < metrics.size(); ++index) {
      const BoundMetric& bound = metrics[index];
      auto figure = evaluator.evaluate(bound.value, place);
      if (!figure) continue;
      figure->metric = index;
      figure->value *= bound.metric.scale;
      if (!std::isfinite(figure->value)) figure->value = NAN;
      const auto threshold =
          bound.threshold ? evaluator.evaluate(*bound.threshold, place) : std::nullopt;
      if (threshold && !std::isnan(threshold->value))
        figure->passes_threshold = threshold->value != 0;
      values.push_back(*figure);
    }
  }
  return values;
}

void show_metrics(const BoundMetrics& metrics, std::span<const MetricValue> values,
                  StatTable& table) {
  for (StatRow& row : table.rows) {
    if (table.events[row.event].metric_input) row.metrics.clear();
  }
  for (const MetricValue& figure : values) {
    const Metric& metric = metrics[figure.metric].metric;
    table.rows[figure.row].metrics.push_back(
        {.value = figure.value,
         .unit = printable(metric.unit.empty() ? metric.name
                                               : formatted("{}  {}", metric.unit, metric.name)),
         .decimals = decimals_for(metric, figure.value),
         .number = figure.metric,
         .pmu = metric.pmu,
         .seen = figure.seen,
         .passes_threshold = figure.passes_threshold});
  }
}

}  // namespace reperf
