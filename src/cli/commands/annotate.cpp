#include <map>

#include "analysis/report/function_table.h"
#include "base/formatted.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/shared/input_options.h"
#include "output/report/annotation_text.h"

namespace reperf {
namespace {

struct AnnotateRequest {
  std::optional<std::string> symbol;
  AnnotationFigure figure = AnnotationFigure::percent;
  bool with_source = true;
  double least_percent = 0;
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

int run_annotate(InputOptions& input, AnnotateRequest& request, const Arguments& names) {
  auto& [symbol, figure, with_source, least_percent] = request;
  for (const std::string& word : names) {
    if (std::exchange(symbol, word))
      throw Error("only one function can be named", "For several, use --symbols A,B.");
  }

  Recording recording = input.open();
  ProfileOptions options{
      .filter = input.filter(recording), .by_address = false, .keeps_hits = true};
  if (symbol) options.filter.symbols = {printable(*symbol)};
  const auto session = input.start(std::move(recording), true, false);
  const NamedProfile profile = name_profile(*session, build_profile(*session, options));
  input.end_progress();

  std::map<std::string, std::vector<Error>> obstacles_by_fix;
  bool shown = false;
  for (u32 event = 0; event < profile.events.size(); ++event) {
    for (const FunctionRow& row : function_rows(profile, {event}, false)) {
      if (100 * static_cast<double>(row.self.period) <
          least_percent * static_cast<double>(profile.events[event].total.period))
        break;
      std::string text;
      try {
        const Annotation annotation = annotate(session->binaries(), profile, event, row.function);
        const std::string title =
            formatted("{:>8} | {}", std::to_array({"Percent", "Samples", "Period"})[raw(figure)],
                      annotation_title(annotation));
        text = formatted("{}\n{}\n", title, std::string(title.size(), '-'));
        for (const AnnotationLine& line : annotation_lines(annotation, figure, with_source))
          text += line.text + '\n';
      } catch (const Error& error) {
        obstacles_by_fix[error.fix()].push_back(error);
        continue;
      }
      print(text + '\n');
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
                 without(input->analysis_options(), "max-stack inline"),
      .refused =
          "D,dump-raw-trace M,disassembler-style m,modules P,full-paths q,quiet v,verbose asm-raw "
          "demangle-kernel group ignore-vmlinux itrace objdump percent-type prefix prefix-strip "
          "skip-missing stdio-color stdio2 tui",
      .operands = Operands::mixed,
      .run = [=](const Invocation& call) { return run_annotate(*input, *request, call.operands); }};
}

}  // namespace reperf
