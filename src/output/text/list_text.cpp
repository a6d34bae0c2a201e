#include "output/text/list_text.h"

#include <array>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "output/text/json.h"
#include "output/text/json_spacing.h"

namespace reperf {
namespace {

constexpr auto kKindLabels = std::to_array<std::string_view>(
    {"Hardware event", "Software event", "Tool event", "Hardware cache event", "Kernel PMU event",
     "Vendor event", "Raw hardware event descriptor", "Hardware breakpoint", "Tracepoint event"});

/// Writes the members of one object of `list --json`.
class ListedObject {
 public:
  /// Calls `fill` with the object, and returns its text.
  template <class Fill>
  static std::string text_of(Fill fill) {
    TextBuffer out;
    ListedObject object(out);
    object.json_.object([&] { fill(object); });
    return spaced_json(out.text(), ": ");
  }

  /// An empty value is left out.
  void add(std::string_view key, std::string_view value) {
    if (!value.empty()) json_.key(key).verbatim(json_string(value));
  }
  JsonWriter& json() { return json_; }

 private:
  explicit ListedObject(TextBuffer& out) : json_(out) {}

  JsonWriter json_;
};

std::string listed_event_json(const ListedEvent& event) {
  return ListedObject::text_of([&](ListedObject& object) {
    object.add("EventName", event.name);
    object.add("EventAlias", event.alias);
    object.add("EventType", kKindLabels[raw(event.kind)]);
    object.add("Unit", event.pmu);
    object.add("Encoding", event.encoding);
    object.add("ScaleUnit", event.unit.empty() && event.scale == 1
                                ? ""
                                : formatted("{}{}", event.scale, event.unit));
    object.add("BriefDescription", event.description);
    object.add("PublicDescription", event.long_description);
    object.add("Deprecated", event.deprecated ? "1" : "");
  });
}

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

std::string listed_group_json(const std::string& group, const std::vector<std::string>& members) {
  return ListedObject::text_of([&](ListedObject& object) {
    JsonWriter& json = object.json();
    json.key("MetricGroup").value(group);
    json.key("Metrics").array([&] {
      for (const std::string& name : members) json.value(name);
    });
  });
}

}  // namespace

std::string format_event_list(const std::vector<ListedEvent>& events, bool descriptions,
                              bool encodings) {
  std::string text;
  for (const ListedEvent& event : events) {
    text += formatted("  {:<50} [{}]\n",
                      event.alias.empty() ? printable(event.name)
                                          : formatted("{} OR {}", event.name, event.alias),
                      kKindLabels[raw(event.kind)]);
    const std::string& description =
        event.long_description.empty() ? event.description : event.long_description;
    if (descriptions && !description.empty())
      text += formatted("       [{}]\n", printable(description));
    if (encodings && !event.encoding.empty())
      text += formatted("       {}\n", printable(event.encoding));
  }
  return text;
}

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

std::string format_list_as_json(const std::vector<ListedEvent>& events,
                                const MetricListing& metrics) {
  TextBuffer out;
  JsonWriter json(out);
  json.array([&] {
    for (const ListedEvent& event : events) json.verbatim("\n  " + listed_event_json(event));
    for (const Metric* metric : metrics.metrics)
      json.verbatim("\n  " + listed_metric_json(*metric));
    for (const auto& [group, members] : metrics.groups)
      json.verbatim("\n  " + listed_group_json(group, members));
    out.put('\n');
  });
  return std::string(out.text()) + '\n';
}

}  // namespace reperf
