#include "output/text/list_text.h"

#include <array>

#include "base/formatted.h"
#include "base/text.h"
#include "output/text/listed_object.h"

namespace reperf {
namespace {

constexpr auto kKindLabels = std::to_array<std::string_view>(
    {"Hardware event", "Software event", "Tool event", "Hardware cache event", "Kernel PMU event",
     "Vendor event", "Raw hardware event descriptor", "Hardware breakpoint", "Tracepoint event"});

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

std::string format_event_list_as_json(const std::vector<ListedEvent>& events,
                                      const std::vector<std::string>& more_objects) {
  TextBuffer out;
  JsonWriter json(out);
  json.array([&] {
    for (const ListedEvent& event : events) json.verbatim("\n  " + listed_event_json(event));
    for (const std::string& object : more_objects) json.verbatim("\n  " + object);
    out.put('\n');
  });
  return std::string(out.text()) + '\n';
}

}  // namespace reperf
