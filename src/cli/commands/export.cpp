#include <future>
#include "analysis/spans/kvm_rules.h"
#include "analysis/spans/span_engine.h"
#include "base/formatted.h"
#include "base/text.h"
#include "cli/shared/exporting.h"
#include "cli/syntax/commands.h"
#include "output/export/firefox.h"
#include "output/export/folded_text.h"
#include "output/export/pprof.h"

namespace reperf {
namespace {

enum class ExportFormat : u8 { html, folded, pprof, firefox };

constexpr auto kExportFormats =
    std::to_array<std::string_view>({"html", "folded", "pprof", "firefox"});
constexpr auto kExportExtensions =
    std::to_array<std::string_view>({"html htm", "folded txt", "pprof pb gz", "json"});

struct ExportRequest {
  std::optional<ExportFormat> format;
  std::optional<std::string> output;
  std::optional<std::string> event;
  bool counts_periods = false;
};

std::optional<ExportFormat> find_format(std::span<const std::string_view> lists,
                                        std::string_view word) {
  const auto found = std::find_if(lists.begin(), lists.end(),
                                  [&](std::string_view list) { return is_one_of(word, list); });
  return found != lists.end() ? std::optional(static_cast<ExportFormat>(found - lists.begin()))
                              : std::nullopt;
}

ExportFormat settle_format(const ExportRequest& request) {
  const std::string name = lower_case(request.output.value_or(""));
  const auto format = request.format
                          ? request.format
                          : find_format(kExportExtensions, name.substr(name.rfind('.') + 1));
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
                     .distributions = true,
                     .numbers_threads = true});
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

int run_export(const Arguments& arguments) { return run_export_in({}, arguments); }

int run_export_in(const KvmContext& context, const Arguments& arguments) {
  InputOptions input(context);
  ExportRequest request;
  const auto set_format = [&](std::string_view name) {
    request.format = find_format(kExportFormats, name);
    if (!request.format)
      throw Error(formatted("there is no format '{}'", printable(name)),
                  formatted("The formats are {}.", join(kExportFormats, ", ")));
  };
  parse_only_options(
      {"export", "[OPTIONS] -o FILE",
       "Turns a recording into a web page, or into another tool's input.",
       input.input_options() +
           OptionTable{
               text_option("o,output", "FILE", "Where to write (default: standard output)",
                           request.output),
               valued("format", "FORMAT",
                      "html, folded, pprof or firefox (default: by the file's extension)",
                      set_format),
               text_option("e,event", "EVENT",
                           "The event, for folded and firefox (default: the first)", request.event),
               flag("periods", "Count periods in folded stacks, not samples",
                    request.counts_periods)} +
           input.analysis_options()},
      arguments);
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

}  // namespace reperf
