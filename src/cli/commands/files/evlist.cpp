#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/commands/commands.h"
#include "cli/shared/console/persona.h"
#include "cli/shared/input/input_options.h"
#include "format/tracepoints/tracing_data.h"
#include "output/records/attr_text.h"
#include "output/records/header_text.h"

namespace reperf {
namespace {

struct EvlistStyle {
  bool verbose = false;
  bool frequency = false;
  bool groups = false;
  bool trace_fields = false;
};

std::string describe_fields(const RecordedEvent& event, const TracepointCatalog& tracepoints) {
  const TracepointFormat* format =
      event.attr.type == PERF_TYPE_TRACEPOINT ? tracepoints.find(event.attr.config) : nullptr;
  if (format == nullptr) return "(not a tracepoint)";
  std::vector<std::string> names;
  for (const TraceField& field : format->fields) {
    if (!field.name.starts_with("common_")) names.push_back(printable(field.name));
  }
  return "trace_fields: " + join(names, ",");
}

std::string describe_events(const Recording& recording, const EvlistStyle& style) {
  std::string text;
  if (style.groups) {
    for (const EventSpan& group : event_groups(recording))
      text += describe_group(recording, group) + '\n';
    return text;
  }
  const TracepointCatalog tracepoints(recording.features.tracing_data);
  for (const RecordedEvent& event : recording.events) {
    std::vector<std::string> details;
    if (style.verbose) {
      details.push_back(describe_attr(event.attr, ": ", persona().always_shows_config));
    } else if (style.frequency) {
      details.push_back(formatted(
          "sample_{}={}", event.attr.has(AttrFlag::freq) ? "freq" : "period", event.attr.period));
    }
    if (style.trace_fields) details.push_back(describe_fields(event, tracepoints));
    text += formatted("{}{}{}\n", event.name, details.empty() ? "" : ": ", join(details, ", "));
  }
  return text;
}

int run_evlist(InputOptions& input, const EvlistStyle& style) {
  if (style.groups && (style.verbose || style.frequency || style.trace_fields))
    throw Error("-g shows nothing but names", "Use it on its own.");
  Recording recording = input.open();
  if (!recording.header.piped) {
    print(describe_events(recording, style));
    for (const std::string& warning : describe_gaps(recording, {})) print_note(warning);
    return 0;
  }
  // A stream may name its events anywhere.
  const auto session = input.start(std::move(recording), false, false);
  session->skim();
  input.end_progress();
  print(describe_events(session->recording(), style));
  return input.conclude(*session);
}

}  // namespace

Command evlist_command() {
  const auto input = std::make_shared<InputOptions>();
  const auto style = std::make_shared<EvlistStyle>();
  return {
      .description = "Lists the events of a recording.",
      .options =
          input->input_options() +
          OptionTable{flag("v,verbose", "Show all their attributes", style->verbose),
                      flag("F,freq", "Show their frequencies or periods", style->frequency),
                      flag("g,group", "Show their groups", style->groups),
                      flag("trace-fields", "Show the fields of tracepoints", style->trace_fields)},
      .run = [=](const Invocation&) { return run_evlist(*input, *style); }};
}

}  // namespace reperf
