#include "cli/commands/report/report_table.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/shared/views/table_options.h"

namespace reperf {
namespace {

LabelFilter parallelism_filter(std::string_view list) {
  CpuList levels;
  try {
    levels = parse_cpu_list(list);
  } catch (const Error&) {
    levels.clear();
  }
  if (levels.empty() || levels.back() == Cpu{0})
    throw Error(formatted("'{}' is not a list of numbers of threads", printable(list)),
                "Write them from 1 on, as in 1,4-8.");
  return {&kParallelismKey, [levels](const Label& label) {
            return contains(levels, Cpu{static_cast<i32>(label.number)});
          }};
}

/// Output for programs keeps its columns, whatever the samples are.
bool is_for_programs(const ReportRequest& request) {
  return request.json || request.style.separator.has_value();
}

bool was_recorded_for_latency(const Recording& recording) {
  const std::vector<std::string>& words = recording.features.command_line;
  const auto end = std::ranges::find(words, "--");
  return std::find(words.begin(), end, "--latency") != end;
}

bool is_from_perf_7(const Recording& recording) {
  std::string_view version = recording.features.version;
  return parse_integer<u32>(take_until(version, '.')).value_or(0) >= 7;
}

/// perf 7 needs only a program's context switches, so its files are read that way. Those of whole
/// CPUs, whose samples always name their CPU, say nothing about one program's threads.
bool may_show_latency(const ReportRequest& request, const Recording& recording) {
  return recording.events.tracks(AttrFlag::context_switch) &&
         (was_recorded_for_latency(recording) ||
          (is_from_perf_7(recording) && !is_for_programs(request) &&
           !recording.events.samples(PERF_SAMPLE_CPU)));
}

bool uses_parallelism(HistogramOptions rows) {
  rows.latency = LatencyUse::none;
  return profile_options_for(rows).keys.has(kParallelismKey);
}

}  // namespace

OptionTable report_table_options(ReportRequest& request) {
  HistogramOptions& rows = request.histogram;
  const OptionTable also_for_browser{
      flag("showcpuutilization", "The same as --show-cpu-utilization", rows.by_mode),
      {"latency", Takes::nothing, "",
       "Order rows by their part in the elapsed time; it needs record --latency",
       [&](std::string_view) { rows.latency = LatencyUse::first; }}};
  const OptionTable for_text{
      flag("skip-empty", "Leave out what has no samples or records (default; --no-skip-empty)",
           rows.keeps_empty, false),
      number_option("samples", "N", "List the times of N samples of each row, for script --time",
                    rows.sample_times, 0, 1000),
      color_option(request.style.colors)};
  const OptionTable filters{
      {"x,exclude-other", Takes::nothing, "", "Only samples with a function that --parent fits",
       [&](std::string_view) {
         rows.label_filters.push_back(
             {&kParentKey, [](const Label& label) { return label.number != 0; }});
       }},
      valued(
          "parallelism", "NUMBERS", "Only samples from when so many threads ran, as in 1,4-8",
          [&](std::string_view list) { rows.label_filters.push_back(parallelism_filter(list)); }),
      text_option("symbol-filter", "TEXT", "Only rows of functions with this in their names",
                  rows.symbol_part),
      without_effect("disable-order", "Has no effect: -D is always in the order of the file")};
  return request.sort.field_options("F,fields") +
         noting_use(table_options(rows, request.style), request.shapes_table) +
         noting_use(also_for_browser, request.shapes_rows) +
         noting_use(for_text, request.wants_text) + request.sort.key_options() + filters;
}

void settle_keys(ReportRequest& request, const Recording& recording) {
  HistogramOptions& rows = request.histogram;
  const ReportModes& modes = request.modes;
  request.sort.learn_fields_of(recording);
  // In JSON, rows keep the fields that programs know.
  if ((!request.json || request.sort.raw_trace()) && !modes.memory && modes.branches != true &&
      !modes.branch_history && rows.symbol_part.empty())
    request.sort.prefer_trace_text();
  const bool wants_samples = request.json || request.critical_path || request.metrics.any() ||
                             request.children == true || request.call_trees == true ||
                             rows.by_mode || rows.counts_latency() || !rows.label_filters.empty();
  const auto choose_keys = [&, usual = rows.keys.list] {
    rows.keys = modes.keys(request.sort, usual, recording, wants_samples);
  };
  const auto check_keys = [&] {
    choose_keys();
    profile_options_for(rows).keys.check_against(recording);
  };
  try {
    request.sort.has_preset() ? check_keys() : choose_keys();
  } catch (const Error& error) {
    if (!request.sort.has_preset()) throw;
    request.sort.drop_preset();
    check_keys();
    print_note(formatted("Ignoring report.sort_order: {}.", error.what()));
  }
  if (rows.counts_latency() && rows.keys.weighing != Weighing::periods)
    throw Error("the figure latency is a part of the elapsed time, which these rows do not have",
                "Leave it out. For the latency of accesses, sort by weight.");
}

void settle_printed_table(ReportRequest& request, const Recording& recording, bool is_verbose) {
  HistogramOptions& rows = request.histogram;
  if (rows.latency == LatencyUse::none && rows.keys.weighing == Weighing::periods &&
      !rows.keys.only_fields && !request.critical_path &&
      (may_show_latency(request, recording) || uses_parallelism(rows)))
    rows.latency = LatencyUse::beside;
  request.style.graph.colors = request.style.colors;
  request.style.indents_for_ipc =
      rows.keys.weighing != Weighing::branches && request.sort.mentions("symbol");
  request.style.verbose = is_verbose && !request.json && !request.style.quiet;
  if (request.style.verbose) rows.keys.replace(kBinaryKey, kBinaryPathKey);
}

void drop_pointless_latency(ReportRequest& request, const Profile& profile) {
  HistogramOptions& rows = request.histogram;
  if (rows.latency != LatencyUse::beside || is_for_programs(request) || uses_parallelism(rows))
    return;
  u64 samples = 0;
  u64 in_parallel = 0;
  for (const Stack& stack : profile.stacks) {
    samples += stack.weight.samples;
    if (profile.label(stack.origin.labels, kParallelismKey).number > 1)
      in_parallel += stack.weight.samples;
  }
  if (100 * in_parallel <= samples) rows.latency = LatencyUse::none;
}

}  // namespace reperf
