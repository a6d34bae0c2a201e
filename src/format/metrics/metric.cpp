#include "format/metrics/metric.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {

bool Metric::is_in_group(std::string_view group) const {
  const std::string wanted = lower_case(group);
  return std::any_of(groups.begin(), groups.end(),
                     [&](const std::string& own) { return lower_case(own) == wanted; });
}

Metric parse_metric_definition(std::string_view text) {
  Metric metric;
  std::string_view name = trim(take_until(text, '='));
  if (strip_end(name, "%")) {
    metric.scale = 100;
    metric.unit = "%";
  }
  const bool is_plain = std::all_of(name.begin(), name.end(), [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '.' || letter == '-';
  });
  if (name.empty() || !is_plain || trim(text).empty()) {
    throw Error("a metric needs a name of letters, digits and underscores, then '=' and a formula",
                "Write it as in --metric 'ipc=instructions/cycles'.");
  }
  metric.name = name;
  metric.formula = trim(text);
  return metric;
}

std::pair<double, std::string> parse_scale_and_unit(std::string_view text) {
  text = trim(text);
  double scale = 1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), scale);
  if (error != std::errc{} || !std::isfinite(scale)) return {1, std::string(text)};
  return {scale, std::string(trim(text.substr(end - text.data())))};
}

void MetricCatalog::remove_for_single_kinds(const std::string& name) {
  const auto next = positions_.upper_bound({name, ""});
  if (next == positions_.end() || next->first.first != name) return;
  std::erase_if(metrics_, [&](const Metric& metric) {
    return !metric.pmu.empty() && lower_case(metric.name) == name;
  });
  positions_.clear();
  for (const Metric& metric : metrics_)
    positions_.emplace(std::pair(lower_case(metric.name), metric.pmu), positions_.size());
}

void MetricCatalog::add(Metric metric) {
  if (metric.pmu.empty()) remove_for_single_kinds(lower_case(metric.name));
  const auto [entry, is_new] =
      positions_.emplace(std::pair(lower_case(metric.name), metric.pmu), metrics_.size());
  if (is_new) {
    metrics_.push_back(std::move(metric));
    return;
  }
  Metric& earlier = metrics_[entry->second];
  for (std::string& group : earlier.groups) {
    if (!metric.is_in_group(group)) metric.groups.push_back(std::move(group));
  }
  // The built-in choice names an event that every machine of the kind can sample.
  if (!earlier.sample_with.empty()) metric.sample_with = std::move(earlier.sample_with);
  earlier = std::move(metric);
}

void MetricCatalog::add_latency(const std::string& event, double cycles) {
  latencies_[lower_case(event)] = formatted("{}", cycles);
}

const std::string* MetricCatalog::latency_named(std::string_view name) const {
  // EVENT:R, or PMU/EVENT/R.
  if (!strip_end(name, ":R") && !strip_end(name, "/R")) return nullptr;
  const auto entry = latencies_.find(lower_case(name.substr(name.rfind('/') + 1)));
  return entry != latencies_.end() ? &entry->second : nullptr;
}

const Metric* MetricCatalog::find(std::string_view name, std::string_view pmu) const {
  for (const std::string_view kind : {pmu, std::string_view()}) {
    const auto entry = positions_.find({lower_case(name), std::string(kind)});
    if (entry != positions_.end()) return &metrics_[entry->second];
  }
  return nullptr;
}

std::vector<const Metric*> MetricCatalog::select(std::string_view word) const {
  std::vector<const Metric*> found;
  for (const std::string& wanted : {lower_case(word), "tma_" + lower_case(word)}) {
    for (const Metric& metric : metrics_) {
      if (wanted == "all" || lower_case(metric.name) == wanted || metric.is_in_group(wanted))
        found.push_back(&metric);
    }
    if (!found.empty()) break;
  }
  return found;
}

Formula MetricCatalog::parse(const Metric& metric, std::string_view text, std::string_view pmu,
                             FormulaScope scope) const {
  scope.formula_of = [&](std::string_view name) -> const std::string* {
    const Metric* named = find(name, pmu);
    // As in 'cycles=cycles/1e9': within its own formula, a metric's name is the event's.
    const bool is_own = named == &metric && text.data() == metric.formula.data() &&
                        scope.has_event && scope.has_event(std::string(name));
    return named != nullptr && !is_own ? &named->formula : latency_named(name);
  };
  try {
    return Formula::parse(text, scope);
  } catch (const Error& error) {
    throw Error(formatted("in the metric '{}', {}", printable(metric.name), error.what()),
                error.fix());
  }
}

}  // namespace reperf
