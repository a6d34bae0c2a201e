#include "cli/shared/export/timeline_export.h"

#include "analysis/spans/span_engine.h"
#include "analysis/timeline/recorded_spans.h"
#include "analysis/timeline/sample_items.h"
#include "analysis/timeline/schedule_slices.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/shared/export/exporting.h"
#include "output/export/perfetto.h"

namespace reperf {
namespace {

void require_times(const Recording& recording) {
  if (holds_counts(recording)) return;
  for (const RecordedEvent& event : recording.events) {
    if (!event.attr.is_dummy() && !event.attr.samples(PERF_SAMPLE_TIME))
      throw Error(formatted("samples of '{}' have no times", printable(event.name)),
                  "Record again with -T, or choose another format.");
  }
}

/// By event index: whether slices stand for its samples.
std::vector<bool> paired_events(const Recording& recording, std::span<const RecordedSpans> spans) {
  const bool of_schedule = has_schedule(recording);
  std::vector<bool> paired;
  for (const RecordedEvent& event : recording.events) {
    paired.push_back((of_schedule && is_of_schedule(event)) ||
                     std::ranges::any_of(spans, [&](const RecordedSpans& each) {
                       return !each.rules.of_event[raw(event.index)].steps.empty();
                     }));
  }
  return paired;
}

}  // namespace

int export_timeline(InputOptions& input, const std::string& output, mode_t mode) {
  const auto start = [&](bool wants_symbols) {
    return input.start(input.open(), wants_symbols, output == "-");
  };
  const auto session = start(true);
  const Recording& recording = session->recording();
  require_times(recording);
  const SampleFilter filter = input.filter(recording);
  const std::vector<RecordedSpans> spans = recorded_spans(recording);
  // A slice has no function, and one that spanned a switch could have another's end.
  const bool makes_slices = !filter.selects_places() && !input.switches().any();
  const std::vector<bool> paired =
      makes_slices ? paired_events(recording, spans) : std::vector<bool>();
  std::vector<std::string> notes;
  write_export(output, mode, [&](const Sink& sink) {
    PerfettoTrace trace(sink);
    if (const u64 sums = add_samples(trace, *session, filter, input.chains(), paired))
      notes.push_back(
          formatted("Left out {} of short waits, which have no time. A lower --off-cpu-thresh "
                    "keeps such waits apart.",
                    counted(sums, "sum")));
    find_recorded_vms(filter.vms, *session);
    if (makes_slices) {
      if (has_schedule(recording)) add_schedule(trace, *start(false), filter);
      for (const auto& [track, rules, rename] : spans) {
        SpanEngine({.slices = SliceOptions{&trace, track, filter, rename}})
            .consume(*start(false), rules);
        if (!rules.caveat.empty()) notes.push_back(rules.caveat);
      }
    } else if (has_schedule(recording) || !spans.empty()) {
      notes.emplace_back(
          "With --dsos, --symbols or a switch, calls, exits and the schedule are not paired, and "
          "show as single events.");
    }
    input.end_progress();
    for (const std::string& note : notes) print_note(note);
    if (trace.empty()) throw no_samples_error(*session, filter, "export");
    trace.finish(session->counts().lost());
  });
  return input.conclude(*session);
}

}  // namespace reperf
