#include "cli/commands/views/diff_request.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/strings/word_table.h"
#include "cli/shared/export/exporting.h"
#include "cli/shared/input/unused_options.h"
#include "cli/shared/views/table_options.h"
#include "format/records/samples/branches.h"

namespace reperf {
namespace {

constexpr auto kDiffMeasures =
    word_table<DiffMeasure>("measure", {{"delta", DiffMeasure::delta},
                                        {"delta-abs", DiffMeasure::absolute_delta},
                                        {"ratio", DiffMeasure::ratio},
                                        {"wdiff", DiffMeasure::weighted},
                                        {"cycles", DiffMeasure::cycles}});

void parse_diff_measure(std::string_view text, DiffOrder& order) {
  order.measure = kDiffMeasures.parse(take_until(text, ':'));
  if (order.measure != DiffMeasure::weighted) {
    if (!text.empty()) throw Error("only wdiff takes weights", "Leave out the colon and the rest.");
    return;
  }
  const auto before = parse_integer<i32>(take_until(text, ','));
  const auto after = parse_integer<i32>(text);
  if (!before || !after)
    throw Error("wdiff needs two whole numbers of at most nine digits",
                "Write wdiff:W1,W2, for NEW * W2 - OLD * W1.");
  order.factors = {*before, *after};
}

/// Other commands' -o names the output, and that habit should work here too.
void parse_diff_order(std::string_view text, DiffRequest& request) {
  const std::string name = lower_case(text);
  if (name.ends_with(".svg")) {
    request.picture = text;
  } else if (name.ends_with(".html")) {
    request.page = text;
  } else if (const auto file = parse_integer<u32>(text)) {
    request.order = file;
  } else {
    throw Error(formatted("'{}' is not the number of a file", printable(text)),
                "Write 0 for the baseline, 1 for the next file, or a name that ends in .svg or "
                ".html.");
  }
}

Option diff_order_option(DiffRequest& request) {
  Option option =
      valued("o,order", "N",
             "Order by file N's column; 0 is the baseline (default: 1). A FILE.svg or FILE.html is "
             "written",
             [&](std::string_view text) { parse_diff_order(text, request); });
  option.preset = [&](std::string_view text) {
    request.style.file = parse_whole_number(text, 0, std::numeric_limits<u32>::max());
  };
  return option;
}

bool can_show_measure(DiffKind kind, DiffMeasure measure) {
  using enum DiffKind;
  if (measure == DiffMeasure::cycles) return kind == blocks;
  if (measure == DiffMeasure::weighted) return kind == rows;
  return measure == DiffOrder().measure || kind == rows || kind == counts || kind == page;
}

/// Throws if an option was given that the kind of result has no use for.
void check_diff_options(const DiffRequest& request, const OptionNames& typed, DiffKind kind,
                        std::string_view what) {
  using enum DiffKind;
  const DiffStyle& style = request.style;
  const auto allow = [&](bool given, std::string_view option,
                         std::initializer_list<DiffKind> kinds) {
    if (given && std::ranges::find(kinds, kind) == kinds.end())
      throw Error(formatted("{} does not go with {}", option, what), "Leave it out.");
  };
  allow(request.page.has_value(), "--html", {page});
  allow(request.picture.has_value(), "--svg", {picture});
  allow(request.streams, "--stream", {streams});
  allow(!can_show_measure(kind, style.measure),
        formatted("-c {}", kDiffMeasures.word_for(style.measure)), {});
  allow(request.json, "--json", {rows, counts});
  allow(style.shows_periods, "--period", {rows});
  allow(style.shows_formulas, "--formula", {rows});
  allow(request.order.has_value(), "--order", {rows, blocks});
  allow(style.baseline_only, "--baseline-only", {rows, counts, page, blocks});
  allow(style.separator.has_value(), "--field-separator", {rows, counts, blocks});
  allow(typed.contains("percentage"), "--percentage", {rows, page});
  allow(request.sort.given(), "--sort", {rows, page, picture});
  if (kind == dump) note_unused_by_dump(typed);
  if (kind == rows && !style.keys.has(kParentKey))
    note_unused(typed, "max-stack raw-chains", "a table without callers");
  if (request.json && style.separator)
    throw Error("--json and --field-separator exclude each other", "Use one of them.");
  if (style.shows_spread && kind != blocks)
    throw Error("--cycles-hist is for the cycles of blocks", "Add -c cycles.");
  if (request.disclosure.arguments && kind != page && kind != picture)
    throw Error("--with-arguments is for the page and the picture", "Add --html FILE.");
  if (style.files.size() > 2 && (kind == page || kind == picture || kind == streams))
    throw Error(formatted("{} compares two recordings", what), "Name only OLD and NEW.");
}

std::pair<DiffKind, std::string_view> diff_kind(const DiffRequest& request, bool dumps,
                                                bool of_counts) {
  if (dumps) return {DiffKind::dump, "-D"};
  if (of_counts) return {DiffKind::counts, "files of counts"};
  if (request.page) return {DiffKind::page, "--html"};
  if (request.picture) return {DiffKind::picture, "--svg"};
  if (request.streams) return {DiffKind::streams, "--stream"};
  if (request.style.measure == DiffMeasure::cycles) return {DiffKind::blocks, "-c cycles"};
  return {DiffKind::rows, "a table"};
}

}  // namespace

bool has_branches_to_compare(const Recording& recording) {
  return std::any_of(recording.events.begin(), recording.events.end(),
                     [](const RecordedEvent& event) { return has_last_branches(event.attr); });
}

OptionTable DiffRequest::options(InputOptions& input) {
  OptionTable filters = without(without_letters(input.analysis_options(), "cC"), "time");
  option_named(filters, "comms").names = "C,comms";
  return noting_use(sort.options("s,sort", "Match by these (default: dso,sym)"), shapes_profiles) +
         OptionTable{
             valued("c,compute", "MEASURE",
                    "delta, delta-abs (default), ratio, wdiff:W1,W2, or cycles of blocks",
                    [this](std::string_view text) { parse_diff_measure(text, style); }),
             diff_order_option(*this),
             flag("b,baseline-only", "Only what the baseline has", style.baseline_only),
             flag("p,period", "Also show the periods", style.shows_periods),
             flag("F,formula", "Also show how each figure comes about", style.shows_formulas),
             percentage_option(relative),
             flag("cycles-hist", "With -c cycles, add each change's error and a histogram",
                  style.shows_spread),
             flag("stream", "Compare the most frequent paths of branches", streams),
             separator_option(style.separator),
             flag("q,quiet", "Print only the rows", style.quiet),
             flag("json", "Print JSON", json),
             text_option("html", "FILE", "Write a page with a differential flame graph instead",
                         page),
             text_option("svg", "FILE", "Write a picture of both flame graphs instead", picture),
             disclosure.arguments_option(),
             input.force_option()} +
         input.dump_option() +
         noting_use(
             OptionTable{text_option("time", "RANGES",
                                     "Only these times: START,STOP in seconds, 10%/2 or 0%-25%; a "
                                     "colon leads to the next file's",
                                     times)} +
                 filters,
             shapes_profiles);
}

DiffKind DiffRequest::settle(const InputOptions& input, const Arguments& paths,
                             std::span<const Recording> recordings, const OptionNames& typed) {
  for (const std::string& path : paths) style.files.push_back(printable(path));
  style.lists_files = paths.size() > 2 || input.verbosity() > 0;
  style.keys = sort.keys(style.keys.list);
  const bool is_default_measure = !typed.contains("compute");
  if (is_default_measure && style.measure == DiffMeasure::cycles &&
      (json || sort.given() || style.shows_periods || style.shows_formulas ||
       typed.contains("percentage") || !std::ranges::all_of(recordings, has_branches_to_compare)))
    style.measure = DiffOrder().measure;
  const auto [kind, what] =
      diff_kind(*this, input.dumps(), std::ranges::any_of(recordings, holds_counts));
  if (is_default_measure && !can_show_measure(kind, style.measure))
    style.measure = DiffOrder().measure;
  style.file = order.value_or(style.file < paths.size() ? style.file : DiffOrder().file);
  if (kind == DiffKind::counts && (shapes_profiles || page || picture))
    throw Error("files of counts have no samples to sort, filter or draw",
                "Of the options, only -b, -c, -f, -q, -t and --json apply to them.");
  check_diff_options(*this, typed, kind, what);
  if (style.file >= paths.size())
    throw Error(formatted("there is no file {} to order by", style.file),
                formatted("Give --order a number from 0 to {}.", paths.size() - 1));
  if (const auto colons = static_cast<size_t>(std::ranges::count(times.value_or(""), ':'));
      colons > 0 && colons + 1 != paths.size())
    throw Error(formatted("--time has {} parts for {} files", colons + 1, paths.size()),
                "Give one for all, or one for each with colons between. An empty one is all of its "
                "file.");
  return kind;
}

SampleFilter DiffRequest::filter(InputOptions& input, const Recording& recording,
                                 size_t file) const {
  SampleFilter result = input.filter(recording);
  if (!times) return result;
  std::string_view part = *times;
  if (part.find(':') != std::string_view::npos) {
    std::string_view rest = part;
    for (size_t index = 0; index <= file; ++index) part = take_until(rest, ':');
    if (part.empty()) return result;
  }
  result.times = parse_time_ranges(part, recording.features);
  return result;
}

}  // namespace reperf
