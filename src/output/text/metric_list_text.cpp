#include "output/text/metric_list_text.h"

#include "base/formatted.h"
#include "base/text.h"
#include "output/text/listed_object.h"

namespace reperf {
namespace {

std::string listed_metric_json(const Metric& metric) {
  return ListedObject::text_of([&](ListedObject& object) {
    object.add("MetricGroup", join(metric.groups, ";"));
    object.add("MetricName", metric.name);
    object.add("MetricExpr", metric.formula);
    object.add("MetricThreshold", metric.threshold);
    if (!metric.unit.empty() || metric.scale != 1)
      object.add("ScaleUnit", formatted("{}{}", metric.scale, metric.unit));
    object.add("Unit", metric.pmu);
    object.add("BriefDescription", metric.description);
  });
}

}  // namespace

std::string format_metric_list(const MetricListing& listing, bool descriptions, bool formulas) {
  std::string text;
  const auto add_detail = [&](bool wanted, std::string_view detail) {
    if (wanted && !detail.empty()) text += formatted("       [{}]\n", printable(detail));
  };
  for (const Metric* metric : listing.metrics) {
    text += formatted("  {:<50} [Metric{}]\n", printable(metric->name),
                      metric->pmu.empty() ? "" : " of " + printable(metric->pmu));
    add_detail(descriptions, metric->description);
    add_detail(formulas, metric->formula);
    add_detail(formulas, metric->threshold);
  }
  for (const auto& [group, members] : listing.groups) {
    text += formatted("  {:<50} [Metric group]\n", printable(group));
    add_detail(descriptions, join(members, ", "));
  }
  return text;
}

std::vector<std::string> metric_list_objects(const MetricListing& listing) {
  std::vector<std::string> objects;
  objects.reserve(listing.metrics.size() + listing.groups.size());
  for (const Metric* metric : listing.metrics) objects.push_back(listed_metric_json(*metric));
  for (const auto& group : listing.groups) {
    objects.push_back(ListedObject::text_of([&](ListedObject& object) {
      JsonWriter& json = object.json();
      json.key("MetricGroup").value(group.first);
      json.key("Metrics").array([&] {
        for (const std::string& name : group.second) json.value(name);
      });
    }));
  }
  return objects;
}

}  // namespace reperf
