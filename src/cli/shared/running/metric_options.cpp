#include "cli/shared/running/metric_options.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "format/metrics/recorded_metrics.h"
#include "kernel/events/event_parser.h"

namespace reperf {
namespace {

Error unknown_metric(std::string_view word, const MetricCatalog& catalog,
                     const std::string& advice) {
  if (lower_case(word).starts_with("topdownl")) {
    return Error(formatted("reperf has no top-down level {} for this processor",
                           printable(word.substr(std::string_view("topdownl").size()))),
                 "'reperf list metricgroup' shows what it has." + advice);
  }
  std::vector<std::string> names;
  for (const Metric& metric : catalog.all()) {
    names.push_back(printable(metric.name));
    for (const std::string& group : metric.groups) names.push_back(printable(group));
  }
  return Error(
      formatted("there is no metric or group '{}' here", printable(word)),
      formatted("{}'reperf list metric metricgroup' shows them.{}", suggest(word, names), advice));
}

std::string describe_left_out(const MetricPlan& plan) {
  constexpr size_t kNamed = 6;
  std::vector<std::string> names;
  for (const auto& [name, why] : plan.left_out) {
    if (names.size() < kNamed) names.push_back(printable(name));
  }
  return formatted(
      "Leaving out {}{}: {}.", join(names, ", "),
      plan.left_out.size() > kNamed ? formatted(" and {} more", plan.left_out.size() - kNamed) : "",
      plan.left_out[0].second.what());
}

}  // namespace

OptionTable MetricOptions::options() {
  return {
      valued("M,metrics", "NAMES", "Metrics or groups of them; 'reperf list metric' shows them",
             [this](std::string_view list) {
               const auto words = split(list, ", ");
               if (words.empty())
                 throw Error("no metric is named", "'reperf list metric' shows them.");
               for (const std::string_view word : words) add(word);
             }),
      valued("metric", "NAME=FORMULA", "A metric of your own, as in 'ipc=instructions/cycles'",
             [this](std::string_view text) { own_.push_back(parse_metric_definition(text)); }),
      repeated_option("metric-file", "FILE", "Metrics in JSON: all of them, or those that -M names",
                      files_),
  };
}

OptionTable MetricOptions::grouping_options() {
  return {
      flag("metric-no-group", "Do not make a metric's events run at the same time",
           planning_.groups, false),
      flag("metric-no-merge", "Do not let metrics share events", planning_.shares_events, false),
      flag("metric-no-threshold", "Do not count what only a threshold needs", planning_.thresholds,
           false)};
}

void MetricOptions::select(const VendorTables& tables, const PmuCatalog& pmus,
                           Selection& selection) const {
  std::vector<std::string> words = words_;
  for (const std::string& path : files_) {
    const std::vector<std::string> names = tables.add_file(path);
    if (names_some()) continue;
    if (names.empty())
      throw Error(formatted("'{}' defines no metric", printable(path)), "Name some with -M.");
    words.insert(words.end(), names.begin(), names.end());
  }
  MetricCatalog& catalog = selection.catalog = tables.metrics(pmus);
  for (const Metric& metric : own_) catalog.add(metric);
  unsigned deepest = top_down_level_.value_or(0);
  if (top_down_level_ == 0U) deepest = catalog.select("TopdownL2").empty() ? 1 : 2;
  for (unsigned level = 1; level <= deepest; ++level)
    words.push_back(formatted("TopdownL{}", level));

  const auto choose = [&](const Metric* metric, bool required) {
    for (MetricChoice& earlier : selection.choices) {
      if (earlier.metric != metric) continue;
      earlier.required = earlier.required || required;
      return;
    }
    selection.choices.push_back({metric, required});
  };
  for (const std::string& word : words) {
    const std::vector<const Metric*> found = catalog.select(word);
    if (found.empty()) throw unknown_metric(word, catalog, tables.advice(pmus));
    for (const Metric* metric : found) choose(metric, word != "all" && !metric->is_in_group(word));
  }
  for (const Metric& metric : own_) choose(catalog.find(metric.name, ""), true);
}

BoundMetrics MetricOptions::add_events(TargetOptions& targets, const Target& target,
                                       const Notify& notify) const {
  if (!any()) return {};
  const EventSources& sources = targets.sources();
  Selection selection;
  select(sources.tables, sources.pmus, selection);
  MetricPlanOptions planning = planning_;
  planning.target = {target.is_cpu_wide(), target.cpus};
  MetricPlan plan = plan_metrics(selection.catalog, selection.choices, planning, sources);
  if (plan.metrics.empty() && !plan.left_out.empty()) throw Error(plan.left_out[0].second);
  if (plan.metrics.empty()) {
    throw Error("those metrics are for a kind of core that is not counted",
                "'reperf list metric' shows the kind for each.");
  }
  if (!plan.left_out.empty() && notify) notify(describe_left_out(plan));
  for (const std::string& why : plan.unchecked_thresholds) {
    if (notify) notify(formatted("Leaving out a threshold: {}.", why));
  }
  // A figure needs a row to stand in.
  targets.add_events(plan.events.empty() ? parse_events(kDurationEvent, sources) : plan.events);
  return std::move(plan.metrics);
}

BoundMetrics MetricOptions::bind_to_recording(const std::string& cpu_id,
                                              std::span<const std::string> event_names,
                                              MissingEvents missing) const {
  if (!any()) return {};
  const auto [entry, is_new] = of_recordings_.try_emplace(cpu_id);
  Selection& selection = entry->second;
  if (is_new) select(VendorTables(cpu_id), PmuCatalog("/dev/null"), selection);
  const bool refuses = missing == MissingEvents::refuse;
  BoundMetrics all;
  for (const auto& [metric, required] : selection.choices) {
    BoundMetrics bound =
        bind_to_recorded_events(selection.catalog, {&metric, 1}, cpu_id, event_names);
    // One of its kinds of core is enough.
    if (refuses && bound.empty() && required && metric->pmu.empty())
      explain_unrecorded_metric(selection.catalog, *metric, cpu_id, event_names);
    for (BoundMetric& each : bound) all.push_back(std::move(each));
  }
  if (refuses && all.empty() && !selection.choices.empty())
    explain_unrecorded_metric(selection.catalog, *selection.choices[0].metric, cpu_id, event_names);
  return all;
}

}  // namespace reperf
