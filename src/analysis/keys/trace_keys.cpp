#include "analysis/keys/trace_keys.h"

#include "analysis/keys/address_labels.h"
#include "analysis/keys/label_reader.h"
#include "base/strings/formatted.h"
#include "reading/samples/kernel_namer.h"

namespace reperf {
namespace {

/// The text of a tracepoint's sample, or that of one field.
class TraceTextReader : public LabelReader {
 public:
  TraceTextReader(const Key& key, const SortKeys& keys, const Session& session)
      : choice_(key.trace_field),
        is_raw_(choice_ != nullptr ? choice_->is_raw : keys.raw_trace),
        catalog_(session.recording().features.tracing_data) {}

  u64 read(SampleReader& reader) override {
    const Layout& layout = layout_for(reader);
    if (!layout.printer) return texts_.number_of(choice_ != nullptr ? "" : "N/A");
    const Bytes data = reader.whole().raw_data;
    const KernelNamer namer = kernel_namer_for(reader);
    text_.truncate(0);
    if (layout.field != nullptr) {
      is_raw_ ? layout.printer->write_raw_field(text_, *layout.field, data)
              : layout.printer->write_field(text_, *layout.field, data, namer);
    } else {
      is_raw_ ? layout.printer->write_raw_fields(text_, data)
              : layout.printer->write(text_, data, namer);
    }
    return texts_.number_of(trim(text_.text()));
  }

  [[nodiscard]] Label describe(u64 number) const override {
    const std::string& text = texts_[number];
    const auto value = parse_integer<i64>(text);
    // A print format may hold line breaks and tabs.
    return {value ? *value : static_cast<i64>(parse_number(text).value_or(0)), printable(text)};
  }
  void forget() override { texts_ = {}; }

 private:
  struct Layout {
    /// Unset if the key says nothing about the event.
    std::optional<TracepointPrinter> printer;
    const TraceField* field = nullptr;
  };

  const Layout& layout_for(const SampleReader& reader) {
    const RecordedEvent& event = reader.event();
    const auto [entry, added] = layouts_.try_emplace(event.index);
    Layout& layout = entry->second;
    // A member of a group may be counted in its leader's sample, which has other fields.
    if (!added || &event.attr != &reader.attr()) return layout;
    const TracepointFormat* format = catalog_.of_samples(event.attr);
    if (format == nullptr) return layout;
    if (choice_ != nullptr) {
      const auto chosen = choice_->fields.find(event.name);
      if (chosen != choice_->fields.end()) layout.field = format->find(chosen->second.name);
      if (layout.field == nullptr) return layout;
    }
    layout.printer.emplace(catalog_, *format, reader.session().recording().header.order);
    return layout;
  }

  const TraceFieldChoice* choice_;
  bool is_raw_;
  TracepointCatalog catalog_;
  std::map<EventIndex, Layout> layouts_;
  TextBuffer text_;
  LabelTexts texts_;
};

constexpr std::array kTraceKeys{text_key({.name = "trace",
                                          .heading = "Trace output",
                                          .make_reader = make_label_reader<TraceTextReader>})};

/// A key with all that it refers to.
struct TraceFieldKey {
  std::string name;
  std::string json_name;
  TraceFieldChoice choice;
  Key key;
};

/// A field that is named again gets the same key.
Field key_for_choice(std::string_view name, TraceFieldChoice choice, SortKeys& keys) {
  for (const auto& known : keys.own_keys) {
    if (known->name == name && known->trace_field->is_raw == choice.is_raw) return {known.get()};
  }
  const auto own = std::make_shared<TraceFieldKey>();
  own->name = name;
  own->json_name = formatted("trace.{}", name);
  own->choice = std::move(choice);
  own->key = {.name = own->name,
              .heading = own->name,
              .make_reader = make_label_reader<TraceTextReader>,
              .trace_field = &own->choice,
              .is_final = true,
              // Highest first, as in perf.
              .compare =
                  [](const KeyValue& a, const KeyValue& b) {
                    return std::tie(b.number, b.text) <=> std::tie(a.number, a.text);
                  },
              .aligns_right = true,
              .text_field = own->json_name};
  return {keys.own_keys.emplace_back(own, &own->key).get()};
}

using TraceEventList = std::span<const TraceEvents::Event>;

TraceEventList trace_event_named(TraceEventList events, std::string_view name) {
  const auto position =
      name.starts_with('%') ? parse_integer<size_t>(name.substr(1)) : std::nullopt;
  std::vector<std::string> names;
  std::vector<size_t> found;
  for (size_t index = 0; index < events.size(); ++index) {
    if (events[index].fields.empty()) continue;
    const std::string& full = names.emplace_back(events[index].name);
    if (full == name || position == index + 1) return events.subspan(index, 1);
    if (full.find(name) != std::string::npos) found.push_back(index);
  }
  if (found.size() == 1) return events.subspan(found[0], 1);
  throw Error(formatted("'{}' fits {} of the recording's tracepoints", printable(name),
                        found.empty() ? "none" : "several"),
              formatted("They are {}.", join(names, ", ")));
}

/// The first key has each event's first field, and so on.
std::vector<TraceFieldChoice> choices_by_position(TraceEventList events, bool is_raw) {
  std::vector<TraceFieldChoice> choices;
  for (const TraceEvents::Event& event : events) {
    size_t position = 0;
    for (const TraceField& field : event.fields) {
      if (field.name.starts_with("common_")) continue;
      if (position == choices.size()) choices.emplace_back().is_raw = is_raw;
      choices[position++].fields.emplace(event.name, field);
    }
  }
  return choices;
}

}  // namespace

std::span<const Key> trace_key_table() { return kTraceKeys; }

std::string TraceFieldChoice::heading_for(std::span<const ProfileEvent> events) const {
  std::vector<std::string> names;
  size_t width = 0;
  for (const ProfileEvent& event : events) {
    const auto chosen = fields.find(event.name);
    if (chosen == fields.end()) continue;
    const TraceField& field = chosen->second;
    const std::string name = printable(field.name);
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
    // As in perf: room for the whole text, or for the number in hexadecimal.
    constexpr size_t kMostRoom = 64;
    width = std::max(
        width, std::min<size_t>(kMostRoom, field.is_text() ? field.size : 2 * field.size + 2));
  }
  return names.empty() ? "" : formatted("{:>{}}", join(names, "/"), width);
}

TraceEvents::TraceEvents(const Recording& recording) {
  const TracepointCatalog catalog(recording.features.tracing_data);
  for (const RecordedEvent& recorded : recording.events) {
    Event& event = events.emplace_back();
    event.name = recorded.name;
    if (const TracepointFormat* format = catalog.of_samples(recorded.attr))
      event.fields = format->fields;
    are_all_traced = are_all_traced && (!event.fields.empty() || recorded.attr.is_dummy());
  }
}

std::vector<Field> TraceEvents::keys_for(std::string_view word, SortKeys& keys) const {
  const bool is_raw = strip_end(word, "/raw") || keys.raw_trace;
  const size_t dot = word.rfind('.');
  const std::string_view name = word.substr(dot + 1);
  const TraceEventList chosen =
      dot != std::string_view::npos ? trace_event_named(events, word.substr(0, dot)) : events;

  std::vector<Field> found;
  if (name == "*" || word == "trace_fields") {
    for (TraceFieldChoice& choice : choices_by_position(chosen, is_raw))
      found.push_back(key_for_choice(formatted("{}{}", printable(word), found.size() + 1),
                                     std::move(choice), keys));
    return found;
  }
  TraceFieldChoice choice;
  choice.is_raw = is_raw;
  for (const Event& event : chosen) {
    const auto field = std::ranges::find(event.fields, name, &TraceField::name);
    if (field != event.fields.end()) choice.fields.emplace(event.name, *field);
  }
  if (!choice.fields.empty()) return {key_for_choice(printable(word), std::move(choice), keys)};
  if (dot == std::string_view::npos) return found;
  std::vector<std::string> names;
  for (const TraceField& field : chosen[0].fields) names.push_back(printable(field.name));
  throw Error(formatted("{} has no field '{}'", chosen[0].name, printable(name)),
              formatted("{}Its fields are {}.", suggest(name, names), join(names, ", ")));
}

void TraceEvents::list_field_names(std::vector<std::string>& names) const {
  for (const Event& event : events) {
    for (const TraceField& field : event.fields) names.push_back(printable(field.name));
  }
}

}  // namespace reperf
