#include "cli/commands/report/report.h"

#include <unistd.h>

#include "analysis/profile/profiler.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/commands/commands.h"
#include "cli/commands/report/report_metrics.h"
#include "cli/commands/report/report_table.h"
#include "cli/shared/console/persona.h"
#include "cli/shared/input/unused_options.h"
#include "cli/shared/views/annotation_options.h"
#include "cli/shared/views/browsing.h"
#include "cli/shared/views/table_options.h"
#include "output/records/header_text.h"
#include "output/report/report_json.h"
#include "output/report/task_tree_text.h"
#include "output/terminal/screen.h"

namespace reperf {
namespace {

constexpr std::string_view kPerfOnlyReportOptions = "gtk itrace";

OptionTable report_options(ReportRequest& request) {
  ReportStyle& style = request.style;
  const OptionTable for_text{
      without_effect("stdio", "Print text, even on a terminal; so do the next options, up to -q"),
      flag("json", "Print one JSON object", request.json),
      flag("stats", "Only count the records of each type", request.stats),
      flag("tasks", "Only show the tree of processes and threads, with elapsed and CPU times",
           request.tasks),
      {"mmaps", Takes::nothing, "", "The same, with what each had mapped last",
       [&](std::string_view) { request.tasks = request.mappings = true; }},
      reference_chains_option(style.graph),
      separator_option(style.separator),
  };
  const OptionTable also_for_browser{
      call_graph_option({style.graph, request.histogram, request.call_trees, request.order}),
      {"G,inverted", Takes::nothing, "", "The same as -g caller",
       [&](std::string_view) { request.order = ChainOrder::caller; }},
      flag("n,show-nr-samples", "Add a column with the number of samples", style.show_samples),
      flag("show-cpu-utilization", "Add columns for kernel and user, in host and guests",
           request.histogram.by_mode),
      flag("show-total-period", "Add a column with the sum of their periods", style.show_period),
      valued("percent-limit", "PERCENT", "Leave out rows and branches below this share",
             [&](std::string_view text) {
               request.histogram.min_branch_percent = style.min_percent = parse_percent(text);
             }),
      percentage_option(request.histogram.relative),
      {"group", Takes::nothing, "", "Show a group's events, or else all, side by side (--no-group)",
       [&](std::string_view) { request.histogram.grouping = Grouping::forced; },
       [&] { request.histogram.grouping = Grouping::none; }},
      flag("hybrid-merge", "Show all kinds of core in one table, as the browser does",
           request.merges_core_kinds),
  };
  return noting_use(for_text, request.wants_text) +
         noting_use(also_for_browser, request.shapes_rows) +
         noting_use({flag("q,quiet", "Print only the rows", style.quiet)}, request.wants_text);
}

BrowserOptions report_browser_options(const ReportRequest& request) {
  BrowserOptions options;
  HistogramOptions& rows = options.table.rows = request.histogram;
  if (rows.keys.weighing == Weighing::periods)
    rows.keys = request.sort.keys(browser_keys(rows.filter.guests));
  options.table.style = request.style;
  options.table.order = request.order;
  if (request.typed.contains("call-graph")) {
    check_graphs_for_browser(request.style.graph);
    options.table.min_relative_percent = rows.min_branch_percent;
  }
  options.annotation = request.annotation;
  return options;
}

/// Fills in what depends on whether the recording has call chains.
void settle_call_graphs(ReportRequest& request, const Recording& recording) {
  // Only a setting can have asked for it, and that is for the recordings that have branches.
  if (!request.typed.contains("call-graph") && !recording.events.samples(PERF_SAMPLE_BRANCH_STACK))
    request.style.graph.of_branches = false;
  const bool of_history = request.modes.branch_history || request.style.graph.of_branches;
  if (of_history &&
      (request.children == true || request.call_trees == false || request.wants_browser))
    throw Error("--branch-history shows each line's own samples, with a tree of text",
                "Leave out --children, -g none and --tui.");
  const bool has_chains = of_history || recording.events.has_chains();
  if (!has_chains && request.call_trees.value_or(false)) {
    throw Error(formatted("'{}' has no call chains", recording.name),
                "Leave out -g, or record again with 'reperf record -g'.");
  }
  HistogramOptions& options = request.histogram;
  const Weighing weighing = options.keys.weighing;
  const bool by_callers = weighing == Weighing::periods && !of_history;
  // dso_size is that of a sample's own binary, and would be wrong in the rows of its callers.
  const bool suits_children = !options.hierarchy && !options.keys.has(kBinarySizeKey);
  options.children = has_chains && request.children.value_or(by_callers && suits_children);
  options.call_trees = has_chains && request.call_trees.value_or(weighing != Weighing::branches);
  if (!request.json) settle_threshold(request.style.graph, options.min_branch_percent);
  // Loads may be in a group only for the sake of a leader that takes no samples.
  if (weighing == Weighing::latencies && options.grouping == Grouping::recorded)
    options.grouping = Grouping::none;
  const bool from_callers = has_chains && request.children.value_or(by_callers);
  options.order = request.order.value_or(from_callers ? ChainOrder::caller : ChainOrder::callee);
  options.keys.outermost_parent = options.order == ChainOrder::caller;
}

int report_tasks(InputOptions& input, Recording recording, const ReportRequest& request) {
  const SampleFilter filter = input.filter(recording);
  if (request.stats || filter.selects_tasks() || filter.selects_places() || !filter.times.empty() ||
      !filter.cpus.empty())
    throw Error("--tasks shows every task, for the whole recording",
                "Leave out --stats and the filters.");
  const SortKeys keys = request.sort.keys({&kCommKey});
  if (request.shapes_table || !keys.fields.empty())
    throw Error("--tasks has columns and an order of its own",
                "Leave out --fields, --hierarchy, -w and --group-sort-idx.");
  if (std::ranges::any_of(
          keys, [](const Key* key) { return key != &kCommKey && key != &kCommandLineKey; }))
    throw Error("--tasks names processes by comm or cmdline", "Give one of those to --sort.");

  note_unused_but(request.typed, "tasks mmaps sort json", "the tree of tasks");
  const auto session = input.start(std::move(recording), false, false);
  const TaskTree tree = build_task_tree(*session, request.mappings);
  input.end_progress();
  const TaskTreeStyle style{keys.has(kCommandLineKey), request.style.quiet};
  request.json ? write_task_tree_json(print, tree, style) : print(task_tree_text(tree, style));
  return input.conclude(*session);
}

/// Whether a recording was made with -p or --name, and without --tree.
bool leaves_out_descendants(const Recording& recording) {
  bool attached = false;
  for (const std::string& word : recording.features.command_line) {
    if (word == "--") break;
    if (word.starts_with("--tree")) return false;
    attached = attached || word.starts_with("-p") || word.starts_with("--pid") ||
               word == "--name" || word.starts_with("--name=");
  }
  return attached;
}

std::string_view advice_without_samples(const Session& session) {
  if (session.counts()[RecordType::stat] > 0) return "'reperf stat report' shows its counts.";
  if (leaves_out_descendants(session.recording()))
    return "The target was idle. If it leaves its work to children that were running already, "
           "record with --tree.";
  return "Record for longer, or more often with -F.";
}

void check_report_options(const InputOptions& input, const ReportRequest& request) {
  check_browser_wanted(request.wants_browser,
                       request.wants_text || request.modes.blocks || input.shows_header());
  if (request.json && (request.stats || input.shows_header() || request.histogram.by_mode))
    throw Error("--json has no place for --stats, --header or --show-cpu-utilization",
                "Ask for those on their own.");
  if (request.critical_path && (request.stats || request.tasks || input.dumps()))
    throw Error("--critical-path chooses samples, and --stats, --tasks and -D show all records",
                "Ask for those on their own.");
  if (request.metrics.any() &&
      (request.stats || request.tasks || request.critical_path || input.dumps()))
    throw Error("metrics are for the rows of a sampled group",
                "Leave out --stats, --tasks, --critical-path and -D.");
  const ReportModes& modes = request.modes;
  if ((modes.memory || modes.branches == true || modes.branch_history || modes.blocks ||
       request.only_named) &&
      (request.critical_path || request.tasks))
    throw Error("--critical-path and --tasks are about the time of threads",
                "Leave out --mem-mode, -b, --branch-history, --total-cycles and -U.");
}

void note_unused_by_table(const ReportRequest& request) {
  note_unused(request.typed, "disassembler-style source asm-raw percent-type prefix prefix-strip",
              "a table, which shows no instructions");
  if (request.json) {
    note_unused_by_json(request.typed);
    const GraphStyle& graph = request.style.graph;
    if (request.typed.contains("call-graph") &&
        (graph.shape != GraphShape::graph || graph.branch_limit != 0))
      print_note("Ignoring the shape and the limit in -g: JSON has whole trees.");
  } else if (request.histogram.keys.only_fields) {
    note_unused(request.typed,
                "show-nr-samples show-total-period show-cpu-utilization showcpuutilization",
                "a table whose columns --fields names");
  }
}

int report_record_counts(InputOptions& input, Recording recording, const ReportRequest& request) {
  note_unused_but(request.typed, "stats skip-empty", "the counts of all records");
  const auto session = input.start(std::move(recording), false, false);
  session->skim();
  input.end_progress();
  print(describe_counts(session->counts(), session->recording().events,
                        request.histogram.keeps_empty));
  return input.conclude(*session);
}

int run_report(InputOptions& input, ReportRequest& request) {
  check_report_options(input, request);
  request.threads.prepare(input,
                          !request.json && !request.stats && !request.tasks && !input.dumps());
  Recording recording = input.open();
  if (input.show_header(recording)) return 0;
  if (input.dumps()) {
    note_unused_by_dump(request.typed);
    return input.dump(std::move(recording));
  }
  if (request.tasks) return report_tasks(input, std::move(recording), request);
  if (request.stats) return report_record_counts(input, std::move(recording), request);
  settle_keys(request, recording);
  settle_call_graphs(request, recording);
  add_row_metrics(request.histogram, request.metrics, recording);
  request.style.show_metrics = request.metrics.any();
  request.histogram.filter = input.filter(recording);
  request.histogram.filter.only_named = request.only_named;
  request.style.time_ranges = input.time_ranges();
  const auto session = input.start(std::move(recording), true, false);

  request.histogram.jobs = session->jobs();
  request.histogram.takes_means = true;
  const bool wants_text = request.wants_text || input.shows_header() || request.sort.given() ||
                          request.metrics.any() || request.modes.branch_history ||
                          request.modes.blocks || request.shapes_table || request.shapes_rows;
  if (request.wants_browser || (!wants_text && Screen::is_available()))
    return browse(input, *session, report_browser_options(request));

  note_unused_by_table(request);
  settle_printed_table(request, session->recording(), input.verbosity() > 0);
  ProfileOptions profile_options = profile_options_for(request.histogram);
  profile_options.chains = input.chains();
  profile_options.chains.branch_history = request.modes.branch_history;
  keep_for_graphs(profile_options, request.style.graph, session->recording());
  profile_options.merges_core_kinds = request.merges_core_kinds;
  const Profile profile = build_profile(*session, profile_options);
  drop_pointless_latency(request, profile);
  const std::vector<Histogram> histograms = build_histograms(profile, request.histogram);
  input.end_progress();
  if (session->counts()[RecordType::sample] == 0) {
    print_note(formatted("'{}' holds no samples. {}", session->recording().name,
                         advice_without_samples(*session)));
  } else if (request.modes.blocks && histograms.empty()) {
    print_note(
        "No block has cycles. That takes a processor which times its branches, a recording "
        "of all of them with -b, and the symbols of the code.");
  }
  if (!input.shows_header() && !request.style.quiet && !request.json)
    print("# Add --header to see how this recording was made.\n#\n");
  (request.json ? write_report_json : write_report)(print, profile, histograms, request.histogram,
                                                    request.style);
  request.threads.show(input, request.style.quiet);
  if (!request.style.quiet && !request.json) {
    input.note_losses_shown();
    if (persona().prints_advice_as_comments && ::isatty(STDERR_FILENO) == 0)
      input.print_advice_as_comments(*session);
  }
  return input.conclude(*session);
}

}  // namespace

Command report_command(const KvmContext& context) {
  return report_command(std::make_shared<InputOptions>(context), std::make_shared<ReportRequest>());
}

Command report_command(const std::shared_ptr<InputOptions>& input,
                       const std::shared_ptr<ReportRequest>& request) {
  return {
      .description = "Shows where a recording's samples fell, heaviest first.",
      .options =
          input->input_options() + input->header_options() + report_options(*request) +
          noting_use(request->threads.options(), request->wants_text) +
          request->sort.options(
              "s,sort",
              formatted("Group by these (default: {}), as text unless --tui is given",
                        request->modes.memory ? "local_weight,mem,sym and more" : "comm,dso,sym")) +
          report_table_options(*request) +
          OptionTable{
              flag("tui", "Open the browser, which is the default on a terminal",
                   request->wants_browser),
              flag("children",
                   "Add callees to their callers (default with call chains; --no-children)",
                   request->children),
              flag("U,hide-unresolved", "Count only code that has a name", request->only_named)} +
          annotation_options(request->annotation) + request->modes.options() +
          without_letters(request->metrics.options(), "M") +
          noting_use({input->critical_path_option()}, request->critical_path) +
          OptionTable{input->ignore_callees_option()} + input->analysis_options(),
      .refused = kPerfOnlyReportOptions,
      .run = [=](const Invocation& call) {
        request->typed = call.typed_options();
        return run_report(*input, *request);
      }};
}

}  // namespace reperf
