#include <map>

#include "analysis/profile/profiler.h"
#include "analysis/report/histogram.h"
#include "base/formatted.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/shared/input_options.h"
#include "cli/shared/sort_options.h"
#include "output/report/annotation_text.h"

namespace reperf {
namespace {

struct AnnotateRequest {
  std::optional<std::string> symbol;
  AnnotationFigure figure = AnnotationFigure::percent;
  bool with_source = true;
  double least_percent = 0;
  SortOptions sort;
};

OptionTable annotate_options(AnnotateRequest& request) {
  const auto show = [&](AnnotationFigure chosen) {
    return [&request, chosen](std::string_view) { request.figure = chosen; };
  };
  return {text_option("s,symbol", "SYMBOL", "The function", request.symbol),
          {"n,show-nr-samples", Takes::nothing, "", "Show samples, not percentages",
           show(AnnotationFigure::samples)},
          {"show-total-period", Takes::nothing, "", "Show periods, not percentages",
           show(AnnotationFigure::period)},
          flag("source", "Show source lines (default; --no-source)", request.with_source),
          valued("percent-limit", "PERCENT", "Leave out functions below this share",
                 [&](std::string_view text) { request.least_percent = parse_percent(text); }),
          without_effect(
              "stdio",
              "Print text, which this command always does; report's browser has the other view"),
          without_effect("l,print-line", "Show files and line numbers, which reperf always does")};
}

std::string listing(const Annotation& annotation, std::string_view remark,
                    const AnnotateRequest& request) {
  const std::string title = formatted(
      "{:>8} | {}{}", std::to_array({"Percent", "Samples", "Period"})[raw(request.figure)],
      annotation_title(annotation), remark);
  std::string text = formatted("{}\n{}\n", title, std::string(title.size(), '-'));
  for (const AnnotationLine& line :
       annotation_lines(annotation, request.figure, request.with_source))
    text += line.text + '\n';
  return text + '\n';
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

int run_annotate(InputOptions& input, AnnotateRequest& request, const Arguments& names) {
  std::optional<std::string>& symbol = request.symbol;
  for (const std::string& word : names) {
    if (std::exchange(symbol, word))
      throw Error("only one function can be named", "For several, use --symbols A,B.");
  }
  const SortKeys keys = request.sort.keys({}).with({&kSymbolKey});

  Recording recording = input.open();
  ProfileOptions options{.filter = input.filter(recording),
                         .keys = keys,
                         .by_address = false,
                         .keeps_hits = true,
                         .merges_core_kinds = false};
  if (symbol) options.filter.symbols = {printable(*symbol)};
  const auto session = input.start(std::move(recording), true, false);
  const Profile profile = build_profile(*session, options);
  input.end_progress();

  std::map<std::string, std::vector<Error>> obstacles_by_fix;
  bool shown = false;
  for (const Histogram& histogram :
       build_histograms(profile, {.keys = keys, .grouping = Grouping::none})) {
    const std::vector<std::vector<Hit>> hits = hits_by_row(profile, histogram);
    for (size_t index = 0; index < hits.size(); ++index) {
      const Row& row = histogram.rows[index];
      if (percent_of(row.figures.self.period, histogram.totals[0].period) < request.least_percent)
        continue;
      std::string text;
      try {
        text = listing(annotate(profile, histogram.events.first, row.place, hits[index]),
                       describe_row(profile, row, keys), request);
      } catch (const Error& error) {
        obstacles_by_fix[error.fix()].push_back(error);
        continue;
      }
      print(text);
      shown = true;
    }
  }
  const int status = input.conclude(*session);
  for (const auto& [fix, obstacles] : obstacles_by_fix) {
    if (!shown && obstacles_by_fix.size() == 1) throw Error(obstacles.front());
    print_note(formatted("Left out {}; for one, {}. {}", counted(obstacles.size(), "function"),
                         obstacles.front().what(), fix));
  }
  if (!shown && !obstacles_by_fix.empty()) throw Error("no function could be shown");
  if (!shown && symbol)
    throw Error(formatted("no sample is in a function '{}'", printable(*symbol)),
                "'reperf report' shows the names of those that have some.");
  if (!shown) print_note("There are no samples to show.");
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
      .options = input->input_options() + annotate_options(*request) +
                 request->sort.options("sort", "List a function once for each value of these") +
                 without(input->analysis_options(), "max-stack inline raw-chains raw-addresses"),
      .refused =
          "D,dump-raw-trace M,disassembler-style P,full-paths q,quiet asm-raw "
          "group itrace objdump percent-type prefix prefix-strip "
          "skip-missing stdio-color stdio2 tui",
      .operands = Operands::mixed,
      .run = [=](const Invocation& call) { return run_annotate(*input, *request, call.operands); }};
}

}  // namespace reperf
