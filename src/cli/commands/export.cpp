#include "cli/commands/export.h"

#include <future>
#include "analysis/spans/kvm_rules.h"
#include "analysis/spans/span_engine.h"
#include "base/formatted.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/shared/exporting.h"
#include "cli/syntax/choices.h"
#include "output/export/firefox.h"
#include "output/export/folded_text.h"
#include "output/export/pprof.h"

namespace reperf {
namespace {

constexpr auto kExportFormats =
    word_table<ExportFormat>("format", {{"html", ExportFormat::html},
                                        {"folded", ExportFormat::folded},
                                        {"pprof", ExportFormat::pprof},
                                        {"firefox", ExportFormat::firefox}});
constexpr auto kExportExtensions =
    word_table<ExportFormat>("extension", {{"html", ExportFormat::html},
                                           {"htm", ExportFormat::html},
                                           {"folded", ExportFormat::folded},
                                           {"txt", ExportFormat::folded},
                                           {"pprof", ExportFormat::pprof},
                                           {"pb", ExportFormat::pprof},
                                           {"gz", ExportFormat::pprof},
                                           {"json", ExportFormat::firefox}});

ExportFormat settle_format(const ExportRequest& request) {
  const std::string name = lower_case(request.output.value_or(""));
  const auto format =
      request.format ? request.format : kExportExtensions.find(name.substr(name.rfind('.') + 1));
  if (!format)
    throw Error("the format is not clear",
                "Add --format, or end -o's name in .html, .folded, .pb.gz or .json.");
  if (request.event && format != ExportFormat::folded && format != ExportFormat::firefox)
    throw Error("this format holds every event", "Leave out --event.");
  if (request.counts_periods && format != ExportFormat::folded)
    throw Error("--periods is for folded stacks", "Leave it out.");
  return *format;
}

u32 choose_event(const NamedProfile& profile, const std::optional<std::string>& wanted) {
  std::vector<std::string> sampled;
  for (u32 index = 0; index < profile.events.size(); ++index) {
    if (profile.events[index].name == wanted) return index;
    if (profile.events[index].total.samples > 0) sampled.push_back(profile.events[index].name);
  }
  if (wanted)
    throw Error(formatted("the recording has no event '{}'", printable(*wanted)),
                formatted("It has samples of {}.", join(sampled, ", ")));
  if (sampled.size() > 1)
    print_note(
        formatted("This format holds one event, here '{}'; --event chooses another.", sampled[0]));
  return profile.main_event();
}

void export_exits(const Sink& sink, Session& session, const SampleFilter& filter) {
  if (!filter.cpus.empty() || !filter.times.empty() || !filter.comms.empty() ||
      filter.selects_places())
    throw Error("exits can be chosen only by --pid and --tid", "Leave out the other filters.");
  const SpanRules rules = kvm_rules(session.recording(), KvmEvent::vmexit, KvmTiming::handling);
  SpanEngine pairer({.filter = {filter.pids, filter.tids},
                     .grouping = SpanGrouping::thread,
                     .distributions = true});
  pairer.consume(session, rules);
  write_exits_page(sink, frame_for(session), pairer.take(rules));
}

void export_profile(const Sink& sink, InputOptions& input, Session& session, ProfileOptions options,
                    const ExportRequest& request, ExportFormat format) {
  options.by_thread = format != ExportFormat::folded;
  options.keeps_times = format == ExportFormat::html || format == ExportFormat::firefox;
  if (format == ExportFormat::pprof) options.grain = SourceGrain::line;
  const NamedProfile profile = name_profile(session, build_profile(session, options));
  input.end_progress();
  if (profile.stacks.empty())
    print_note(formatted("There are no samples to show in '{}'.", session.recording().name));
  const Recording& recording = session.recording();
  switch (format) {
    case ExportFormat::html: {
      // Reading the debug information takes as long as the rest of the page.
      auto annotations = std::async(std::launch::async | std::launch::deferred,
                                    [&] { return annotate_hottest(session.binaries(), profile); });
      return write_profile_page(
          sink, frame_for(session), profile, [&] { return annotations.get(); }, false);
    }
    case ExportFormat::folded:
      return write_folded(sink, profile, choose_event(profile, request.event),
                          request.counts_periods);
    case ExportFormat::pprof:
      return sink(encode_pprof(profile, recording_time(recording),
                               recording.features.last_sample - recording.features.first_sample));
    case ExportFormat::firefox:
      return write_firefox(sink, profile, choose_event(profile, request.event),
                           frame_for(session).title, recording_time(recording));
  }
}

}  // namespace

int run_export(InputOptions& input, const ExportRequest& request) {
  const ExportFormat format = settle_format(request);
  Recording recording = input.open();
  const ProfileOptions options{.filter = input.filter(recording),
                               .by_address = false,
                               .call_chains = true,
                               .chains = input.chains()};
  const bool of_exits = format == ExportFormat::html && has_kvm_exits(recording);
  const std::string output = request.output.value_or("-");
  const auto session = input.start(std::move(recording), !of_exits, output == "-");
  write_export(output, [&](const Sink& sink) {
    of_exits ? export_exits(sink, *session, options.filter)
             : export_profile(sink, input, *session, options, request, format);
  });
  return input.conclude(*session);
}

Command export_command(const KvmContext& context) {
  const auto input = std::make_shared<InputOptions>(context);
  const auto request = std::make_shared<ExportRequest>();
  return {.usage = "[OPTIONS] -o FILE",
          .description = "Turns a recording into a web page, or into another tool's input.",
          .options =
              input->input_options() +
              OptionTable{text_option("o,output", "FILE",
                                      "Where to write (default: standard output)", request->output),
                          choice_option("format", "FORMAT", "{} (default: by the file's extension)",
                                        kExportFormats, request->format),
                          text_option("e,event", "EVENT",
                                      "The event, for folded and firefox (default: the first)",
                                      request->event),
                          flag("periods", "Count periods in folded stacks, not samples",
                               request->counts_periods)} +
              input->analysis_options(),
          .run = [=](const Invocation&) { return run_export(*input, *request); }};
}

}  // namespace reperf
