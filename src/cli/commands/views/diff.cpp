#include "analysis/profile/profiler.h"
#include "base/formatted.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/shared/exporting.h"
#include "cli/shared/sort_options.h"
#include "cli/syntax/choices.h"
#include "output/compare/count_diff_text.h"
#include "output/page/profile_page.h"
#include "output/report/diff_text.h"

namespace reperf {
namespace {

constexpr auto kDiffMeasures =
    word_table<DiffMeasure>("measure", {{"delta", DiffMeasure::delta},
                                        {"delta-abs", DiffMeasure::absolute_delta},
                                        {"ratio", DiffMeasure::ratio}});

struct DiffRequest {
  DiffStyle style;
  SortOptions sort;
  Disclosure disclosure;
  std::optional<std::string> page;
  /// Whether an option was given that means nothing for files of counts.
  bool shapes_profiles = false;
};

OptionTable diff_options(DiffStyle& style) {
  return {

      choice_option("c,compute", "MEASURE", "{}", kDiffMeasures, style.measure),
      flag("b,baseline-only", "Only what the older recording has", style.baseline_only),
      valued("t,field-separator", "TEXT", "Separate columns by TEXT",
             [&](std::string_view text) { style.separator = parse_separator(text); }),
      flag("q,quiet", "Print only the rows", style.quiet),
  };
}

/// What `perf stat record` writes to a pipe has no features, but none of its events samples.
bool holds_counts(const Recording& recording) {
  const EventList& events = recording.events;
  const auto only_counts = [](const RecordedEvent& event) {
    return event.attr.period == 0 && !event.attr.samples(PERF_SAMPLE_IP | PERF_SAMPLE_TID);
  };
  return recording.features.has(Feature::stat) ||
         (!events.empty() && std::all_of(events.begin(), events.end(), only_counts));
}

int diff_counts(InputOptions& input, const DiffRequest& request, const Arguments& paths,
                std::vector<Recording>& recordings) {
  if (holds_counts(recordings[0]) != holds_counts(recordings[1])) {
    const size_t counted = holds_counts(recordings[0]) ? 0 : 1;
    throw Error(formatted("'{}' holds counts, and '{}' samples", printable(paths[counted]),
                          printable(paths[1 - counted])),
                "Make both with 'reperf stat record', or both with 'reperf record'.");
  }
  if (request.shapes_profiles)
    throw Error("files of counts have no samples to sort, filter or draw",
                "Of the options, only -b, -c, -f, -q and -t apply to them.");
  std::vector<StatTable> totals;
  int status = 0;
  for (size_t side = 0; side < 2; ++side) {
    const auto session = input.start(std::move(recordings[side]), false, false);
    std::optional<StatTable> total = total_counts(*session);
    status = std::max(status, input.conclude(*session));
    if (!total)
      throw Error(formatted("'{}' holds no counts", printable(paths[side])),
                  "Its run did not end. Record it again.");
    totals.push_back(std::move(*total));
  }
  print(count_diff_text(compare_counts(totals[0], totals[1]), request.style));
  return status;
}

int run_diff(const KvmContext& context, InputOptions& input, const DiffRequest& request,
             Arguments paths) {
  DiffStyle style = request.style;
  style.keys = request.sort.keys(style.keys.list);
  const std::optional<std::string>& page = request.page;
  if (request.disclosure.arguments && !page)
    throw Error("--with-arguments is for the page", "Add --html FILE.");
  if (paths.size() > 2)
    throw Error("reperf compares two recordings at a time", "Name OLD and NEW.");
  if (paths.empty()) paths.push_back(context.input);
  if (paths.size() == 1) paths.insert(paths.begin(), context.input + ".old");

  const mode_t mode = guard_output(page.value_or("-"), paths);
  std::vector<Recording> recordings;
  for (const std::string& path : paths) {
    input.set_path(path);
    recordings.push_back(input.open());
  }
  if (std::ranges::any_of(recordings, holds_counts))
    return diff_counts(input, request, paths, recordings);

  std::vector<Profile> profiles;
  PageFrame frame{
      .title = printable(formatted("{} against {}", base_name(paths[1]), base_name(paths[0])))};
  int status = 0;
  for (const std::string& path : paths) {
    Recording& recording = recordings[profiles.size()];
    const ProfileOptions options{.filter = input.filter(recording),
                                 .keys = page ? style.keys.with({&kCommKey}) : style.keys,
                                 .by_address = false,
                                 .call_chains = page.has_value(),
                                 .whole_chains = page.has_value(),
                                 .chains = input.chains()};
    const auto session = input.start(std::move(recording), true, false);
    profiles.push_back(build_profile(*session, options));
    const PageFrame own = frame_for(*session, request.disclosure);
    frame.facts.push_back(
        formatted("{}: {}", profiles.size() == 1 ? "Before" : "After", own.title));
    frame.warnings.insert(frame.warnings.end(), own.warnings.begin(), own.warnings.end());
    status = std::max(status, input.conclude(*session));
    if (profiles.back().stacks.empty())
      throw Error(formatted("'{}' has no samples to compare", printable(path)),
                  "Record for longer, or loosen the filters.");
  }

  const std::vector<Comparison> comparisons =
      compare_profiles(profiles[0], profiles[1], style.keys);
  if (comparisons.empty())
    throw Error("the recordings have no event in common", "'reperf evlist' shows each one's.");
  if (page) {
    frame.facts.push_back(comparisons[0].event);
    write_export(*page, mode, [&](const Sink& sink) {
      write_profile_page(
          sink, frame,
          overlay(std::move(profiles[0]), std::move(profiles[1]), comparisons[0], style.keys),
          {.is_comparison = true});
    });
    return status;
  }
  for (const Comparison& comparison : comparisons) print(diff_text(comparison, style));
  return status;
}

}  // namespace

Command diff_command(const KvmContext& context) {
  const auto input = std::make_shared<InputOptions>(context);
  const auto request = std::make_shared<DiffRequest>();
  const auto for_profiles = [&](OptionTable table) {
    return noting_use(std::move(table), request->shapes_profiles);
  };
  return {.usage = "[OPTIONS] [[OLD] NEW]",
          .description =
              "Compares two recordings by their functions' names (default: perf.data.old and "
              "perf.data).\n"
              "For two files from 'stat record', it compares each event's count.",
          .options =
              for_profiles(request->sort.options("s,sort", "Match by these (default: dso,sym)")) +
              diff_options(request->style) +
              for_profiles({text_option("html", "FILE",
                                        "Write a page with a differential flame graph instead",
                                        request->page),
                            request->disclosure.arguments_option()}) +
              without(input->input_options(), "input") +
              for_profiles(without_letters(input->analysis_options(), "cC")),
          .refused =
              "D,dump-raw-trace F,formula m,modules o,order p,period v,verbose cycles-hist "
              "percentage stream",
          .operands = Operands::mixed,
          .run = [=](const Invocation& call) {
            return run_diff(context, *input, *request, call.operands);
          }};
}

}  // namespace reperf
