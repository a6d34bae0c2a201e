#include <map>

#include "analysis/profile/profiler.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/commands/commands.h"
#include "cli/shared/input/unused_options.h"
#include "cli/shared/views/annotation_options.h"
#include "cli/shared/views/browsing.h"
#include "cli/shared/views/sort_options.h"
#include "cli/shared/views/table_options.h"
#include "output/terminal/screen.h"

namespace reperf {
namespace {

struct AnnotateRequest {
  std::optional<std::string> symbol;
  AnnotationOptions annotation;
  SortOptions sort;
  double least_percent = 0;
  bool groups = false;
  bool skips_empty = false;
  bool skips_missing = false;
  bool sums_lines = false;
  bool quiet = false;
  bool colors = false;
  bool wants_text = false;
  bool wants_browser = false;
};

OptionTable annotate_options(AnnotateRequest& request) {
  AnnotationStyle& style = request.annotation.style;
  const auto show = [&](AnnotationFigure chosen) {
    return [&style, chosen](std::string_view) { style.figure = chosen; };
  };
  const OptionTable for_text{
      without_effect("stdio", "Print text, even on a terminal; so do the next six options"),
      flag("stdio2", "Print offsets at the targets of jumps, and no other addresses or zeros",
           style.compact),
      color_option(request.colors),
      flag("l,print-line", "First list each function's hottest source lines", request.sums_lines),
      flag("q,quiet", "Print no warnings", request.quiet),
      flag("skip-missing", "Pass over functions whose code cannot be had, without a word",
           request.skips_missing),
      flag("skip-empty", "With --group, leave out events that have no samples at all",
           request.skips_empty)};
  return OptionTable{
             text_option("s,symbol", "SYMBOL", "The function", request.symbol),
             {"n,show-nr-samples", Takes::nothing, "", "Show samples, not percentages",
              show(AnnotationFigure::samples)},
             {"show-total-period", Takes::nothing, "", "Show periods, not percentages",
              show(AnnotationFigure::period)},
             percent_option("percent-limit", "Leave out functions below this share",
                            request.least_percent),
             flag("group", "Show a group's events, or else all, side by side", request.groups),
             flag("P,full-paths", "Show the whole paths of binaries and source files",
                  style.full_paths),
             flag("tui", "Open the browser, which is the default on a terminal",
                  request.wants_browser)} +
         noting_use(for_text, request.wants_text) + annotation_options(request.annotation);
}

Error no_samples_in_function(const std::string& name) {
  return Error(formatted("no sample is in a function '{}'", printable(name)),
               "'reperf report' shows the names of those that have some.");
}

/// What sets a row apart besides its function.
std::string describe_row(const Profile& profile, const Row& row, const SortKeys& keys) {
  std::string text;
  for (const Key* key : keys) {
    if (key != &kSymbolKey && key != &kBinaryKey)
      text +=
          formatted(", {} {}", key->name, key->text(key->value(profile, row.labels, row.place)));
  }
  return text;
}

double greatest_share(const Histogram& histogram, const Row& row) {
  double share = 0;
  for (u32 member = 0; member < histogram.events.count; ++member)
    share = std::max(share, percent_of(histogram.figures(row, member).self.period,
                                       histogram.totals[member].period));
  return share;
}

struct PrintedListings {
  bool any = false;
  /// Why the others could not be printed.
  std::map<std::string, std::vector<Error>> obstacles_by_fix;
};

PrintedListings print_listings(const Profile& profile, const HistogramOptions& rows,
                               const AnnotateRequest& request) {
  const AnnotationStyle& style = request.annotation.style;
  PrintedListings printed;
  for (const Histogram& histogram : build_histograms(profile, rows)) {
    const std::vector<std::vector<Hit>> hits = hits_by_row(profile, histogram);
    for (size_t index = 0; index < hits.size(); ++index) {
      const Row& row = histogram.rows[index];
      if (greatest_share(histogram, row) < request.least_percent) continue;
      Annotation annotation;
      try {
        annotation = read_code(profile, row.place, request.annotation.code);
      } catch (const Error& error) {
        printed.obstacles_by_fix[error.fix()].push_back(error);
        continue;
      }
      weigh_code(annotation, profile, histogram.events, hits[index]);
      if (request.skips_empty)
        std::erase_if(annotation.events,
                      [](const AnnotatedEvent& event) { return event.in_recording.samples == 0; });
      if (request.sums_lines) print(source_line_summary(annotation, style));
      print(annotation_listing(annotation, style, describe_row(profile, row, rows.keys),
                               request.colors));
      printed.any = true;
    }
  }
  return printed;
}

void explain_gaps(const PrintedListings& printed, const AnnotateRequest& request) {
  const auto& obstacles_by_fix = printed.obstacles_by_fix;
  if (obstacles_by_fix.empty() && !printed.any) {
    if (request.symbol && request.least_percent == 0) throw no_samples_in_function(*request.symbol);
    if (request.quiet) return;
    print_note(request.least_percent > 0 ? "No function to show reaches --percent-limit."
                                         : "There are no samples to show.");
  }
  if (request.skips_missing) return;
  for (const auto& [fix, obstacles] : obstacles_by_fix) {
    if (!printed.any && (obstacles_by_fix.size() == 1 || request.quiet))
      throw Error(obstacles.front());
    if (request.quiet) return;
    print_note(formatted("Left out {}; for one, {}. {}", counted(obstacles.size(), "function"),
                         obstacles.front().what(), fix));
  }
  if (!printed.any && !obstacles_by_fix.empty()) throw Error("no function could be shown");
}

int browse_code(InputOptions& input, Session& session, const HistogramOptions& rows,
                const AnnotateRequest& request) {
  const auto open_code = [&](Browser& browser) {
    if (request.symbol) {
      if (!browser.open_code(printable(*request.symbol), true))
        throw no_samples_in_function(*request.symbol);
      return;
    }
    try {
      browser.open_code(std::nullopt, true);
    } catch (const Error& error) {
      browser.announce(error);
    }
  };
  BrowserOptions options;
  options.table.rows = rows;
  options.table.style.min_percent = request.least_percent;
  options.annotation = request.annotation;
  return browse(input, session, std::move(options), open_code);
}

int run_annotate(InputOptions& input, AnnotateRequest& request, const Invocation& call) {
  for (const std::string& word : call.operands) {
    if (std::exchange(request.symbol, word))
      throw Error("only one function can be named", "For several, use --symbols A,B.");
  }
  const bool wants_text = request.wants_text || input.dumps();
  check_browser_wanted(request.wants_browser, wants_text);
  Recording recording = input.open();
  if (input.dumps()) {
    note_unused_by_dump(call.typed_options());
    return input.dump(std::move(recording));
  }
  HistogramOptions rows{.filter = input.filter(recording),
                        .grouping = request.groups ? Grouping::forced : Grouping::none};
  const bool browses = !wants_text && Screen::is_available();
  rows.keys = request.sort.keys(browses ? browser_keys(false) : std::vector<const Key*>())
                  .with({&kSymbolKey});
  const auto session = input.start(std::move(recording), true, false);
  if (browses) return browse_code(input, *session, rows, request);

  ProfileOptions options{.filter = std::exchange(rows.filter, {}),
                         .keys = rows.keys,
                         .by_address = false,
                         .keeps_hits = true,
                         .merges_core_kinds = false};
  if (request.symbol) options.filter.symbols = {printable(*request.symbol)};
  const Profile profile = build_profile(*session, options);
  input.end_progress();
  const PrintedListings printed = print_listings(profile, rows, request);
  // Damage is an error, which -q does not hide.
  const int status = request.quiet && !session->corruption() ? 0 : input.conclude(*session);
  explain_gaps(printed, request);
  return status;
}

}  // namespace

Command annotate_command() {
  const auto input = std::make_shared<InputOptions>();
  const auto request = std::make_shared<AnnotateRequest>();
  return {
      .usage = "[OPTIONS] [SYMBOL]",
      .description =
          "Shows the samples of each instruction: of one function, or of all, heaviest first.",
      .options = input->input_options() + annotate_options(*request) + input->dump_option() +
                 request->sort.options("sort", "List a function once for each value of these") +
                 without(input->analysis_options(), "max-stack inline raw-chains raw-addresses"),
      .refused = "code-with-type data-type gtk insn-stat itrace type-stat",
      .operands = Operands::mixed,
      .run = [=](const Invocation& call) { return run_annotate(*input, *request, call); }};
}

}  // namespace reperf
