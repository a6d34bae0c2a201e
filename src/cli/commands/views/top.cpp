#include <unistd.h>
#include "cli/commands/commands.h"
#include "cli/commands/report/report_modes.h"
#include "cli/commands/views/top_view.h"
#include "cli/shared/console/keyboard.h"
#include "cli/shared/running/run_outcome.h"
#include "cli/shared/running/sampling_options.h"
#include "cli/shared/running/target_options.h"
#include "cli/shared/views/annotation_options.h"
#include "cli/shared/views/browsing.h"
#include "cli/shared/views/call_graph_option.h"
#include "cli/shared/views/table_options.h"
#include "format/records/samples/data_source.h"
#include "kernel/machine/permissions.h"
#include "live/live_loop.h"
#include "live/stranger_watch.h"

namespace reperf {
namespace {

struct TopRequest {
  SamplingOptions sampling;
  WaitOptions waits;
  SortOptions sort;
  TopViewOptions view;
  Milliseconds interval{2000};
  size_t pages = 0;
  bool wants_text = false;
  bool wants_browser = false;
  std::optional<bool> children;
  /// Set by any word of --call-graph that says how to show chains.
  std::optional<bool> call_trees;
  bool branch_history = false;
};

OptionTable top_rate_options(TopRequest& request) {
  TableOptions& table = request.view.browser.table;
  return with_graph_words(rate_options(request.sampling),
                          {table.style.graph, table.rows, request.call_trees, table.order});
}

void settle_top_graphs(TopRequest& request, bool has_terminal) {
  if (request.call_trees != true) return;
  TableOptions& table = request.view.browser.table;
  request.branch_history = request.branch_history || table.style.graph.of_branches;
  table.prints_graphs = !has_terminal && !request.branch_history;
  if (!table.prints_graphs) check_graphs_for_browser(table.style.graph);
  settle_threshold(table.style.graph, table.rows.min_branch_percent);
  table.min_relative_percent = table.rows.min_branch_percent;
}

OptionTable top_row_options(TopRequest& request) {
  TableOptions& table = request.view.browser.table;
  const auto hide = [&table](CpuMode level) {
    return [&table, level](std::string_view) {
      if (std::exchange(table.hidden_level, level).value_or(level) != level)
        throw Error("-K and -U together hide everything", "Use one of them.");
    };
  };
  return table_options(table.rows, table.style) +
         OptionTable{
             flag("children", "Order by samples with callees (default without -H; --no-children)",
                  request.children),
             {"K,hide_kernel_symbols", Takes::nothing, "", "Leave out the kernel and its samples",
              hide(CpuMode::kernel)},
             {"U,hide_user_symbols", Takes::nothing, "", "Leave out user code and its samples",
              hide(CpuMode::user)},
             percent_option("percent-limit", "Leave out rows below this share",
                            table.style.min_percent),
             valued("f,count-filter", "N", "Only rows with more than N samples of their own",
                    [&](std::string_view text) {
                      table.least_samples =
                          parse_whole_number(text, 0, std::numeric_limits<i32>::max()) + 1;
                    }),
             percentage_option(table.rows.relative),
             flag("show-total-period", "Add a column with the sum of the samples' periods",
                  table.style.show_period),
             without_effect("n,show-nr-samples",
                            "Show the number of samples, which reperf always does"),
         };
}

OptionTable top_options(TopRequest& request) {
  TopViewOptions& view = request.view;
  return {
      valued("d,delay", "SECONDS", "Refresh this often (default: 2)",
             [&](std::string_view text) { request.interval = parse_interval(text); }),
      flag("tui", "Open the browser, which is the default on a terminal", request.wants_browser),
      flag("stdio", "Print a table at each refresh, as when there is no terminal",
           request.wants_text),
      number_option("E,entries", "N", "The rows of that table (default: 30)", view.rows),
      flag("z,zero", "Forget earlier samples at each refresh, where they otherwise fade",
           view.forgets),
      valued("sym-annotate", "SYMBOL", "Show this function's instructions, once it has samples",
             [&](std::string_view name) { view.annotated = printable(name); }),
      flag("D,dump-symtab",
           "At the end, list the symbols of the sampled binaries on standard error",
           view.keeps_binaries),
      flag("branch-history", "Show the branches that led to each line", request.branch_history),
      wall_option(request.waits),
      ring_size_option(request.pages),
  };
}

Option top_force_option(InputOptions& input) {
  Option force = input.force_option();
  force.names = "force";
  force.help = "Read the names of JIT code even from files of other users";
  return force;
}

SortKeys top_keys(const TopRequest& request, bool has_terminal) {
  SortKeys keys = request.sort.keys(request.branch_history
                                        ? parse_sort_keys("srcline,sym,dso", {}).list
                                        : browser_keys(has_terminal && request.sampling.guests));
  const bool by_branch = keys.weighing == Weighing::branches;
  if (request.branch_history && by_branch)
    throw Error("--branch-history counts samples, and --sort names a key of branches",
                "Leave out one of them.");
  if (request.branch_history || (request.sampling.branch_filter == 0 && !by_branch)) return keys;
  return keys_for_branches(request.sort);
}

/// The options for sampling, with the fields and records that the sort keys need.
SamplingOptions top_sampling(const TopRequest& request, const EventSpecs& events,
                             bool has_terminal) {
  SamplingOptions sampling = request.sampling;
  SortKeys keys;
  try {
    keys = top_keys(request, has_terminal);
  } catch (const Error&) {
    // A tracepoint's fields are known only once it is open.
    if (std::ranges::none_of(
            events, [](const EventSpec& event) { return event.attr.type == PERF_TYPE_TRACEPOINT; }))
      throw;
  }
  for (const Key* key : keys) {
    sampling.extra_fields |= (key->needs & kWeightFields) != 0 ? weight_field() : key->needs;
    if (key->follows == AttrFlag::context_switch) sampling.context_switches = true;
  }
  if (keys.names(Figure::latency) || keys.names(Figure::latency_children))
    sampling.context_switches = true;
  // The user may yet group by it.
  if (has_terminal) sampling.extra_fields |= PERF_SAMPLE_CPU;
  const bool needs_branches = request.branch_history || keys.weighing == Weighing::branches ||
                              (sampling.extra_fields & PERF_SAMPLE_BRANCH_STACK) != 0;
  if (needs_branches && sampling.branch_filter == 0)
    sampling.branch_filter = PERF_SAMPLE_BRANCH_ANY;
  // A command line, which also has a VM's name, can be read only while its process lives.
  if (keys.has(kCommandLineKey) || keys.has(kVmKey)) sampling.tracking = Tracking::prompt_mappings;
  return sampling;
}

TopViewOptions top_view_options(InputOptions& input, TopRequest& request,
                                const Recording& recording, bool has_terminal) {
  request.sort.learn_fields_of(recording);
  TopViewOptions view = request.view;
  TableOptions& table = view.browser.table;
  table.rows.keys = top_keys(request, has_terminal);
  table.rows.filter = input.filter(recording);
  table.rows.children = request.children.value_or(!table.rows.hierarchy) && !request.branch_history;
  table.tracepoints.emplace(recording);
  view.chains = input.chains();
  view.chains.branch_history = table.shows_branch_history = request.branch_history;
  return view;
}

/// Whether the target is the whole machine only by default, and this user may not observe that.
bool must_narrow_to_user(const Target& target, const TargetOptions& targets) {
  return target.is_cpu_wide() && target.command.empty() && !targets.named_target().all_cpus &&
         std::ranges::all_of(targets.events(), &std::string::empty, &EventSpec::cgroup) &&
         !Permissions::current().allows(kLevelForCpus);
}

int run_top(InputOptions& input, TargetOptions& targets, TopRequest& request, Arguments command) {
  Target target = targets.target(std::move(command), true, "top");
  if (request.wants_browser && !target.command.empty())
    throw Error("a command keeps the terminal to itself",
                "Leave out --tui, or start the command elsewhere and name it with -p.");
  check_browser_wanted(request.wants_browser, request.wants_text);
  const bool has_terminal = !request.wants_text && target.command.empty() && Screen::is_available();
  settle_top_graphs(request, has_terminal);
  if (!targets.names_events() && !request.waits.wall)
    targets.add_default_sampling_event(request.sampling.guests);
  const bool is_narrowed = must_narrow_to_user(target, targets);
  if (is_narrowed) {
    target.all_cpus = false;
    target.user = ::geteuid();
    request.view.browser.table.scope = "in your processes";
  }
  CaptureOptions capture =
      targets.capture(target, {}, top_sampling(request, targets.events(), has_terminal));
  plan_waits(capture, request.waits, targets.sources());
  if (request.pages != 0) capture.sampler.pages = request.pages;
  input.set_jobs(1);

  RunEnvironment environment(targets.schedule(), print_note);
  const Keyboard keyboard(!has_terminal && target.command.empty());
  std::optional<TopView> view;
  // Open events cannot be extended to further processes. When one of the user's is missed, the
  // events are opened again.
  while (true) {
    std::optional<StrangerWatch> strangers;
    if (is_narrowed && target.inherit != false) strangers.emplace(::geteuid());
    LiveLoop loop(capture, targets.sources(), environment);
    Recording recording = loop.open();
    if (!view) {
      view.emplace(top_view_options(input, request, recording, has_terminal), has_terminal);
      if (is_narrowed)
        view->announce(
            "Showing only your own processes, since you may not observe the whole machine. " +
            fix_for_paranoid_level(kLevelForCpus));
    }
    const auto session = input.start(std::move(recording), false, true);
    view->start(*session);
    bool misses_some = false;
    const auto tick = [&] {
      view->refresh();
      misses_some = strangers && !view->shows_code() && strangers->finds_any(session->history());
    };
    const auto take_input = [&] {
      const bool goes_on = view->take_keys() && !keyboard.asks_to_quit();
      misses_some = misses_some && goes_on;
      return goes_on && !misses_some;
    };
    loop.run(*session, {.consume = [&] { view->consume(); },
                        .interval = request.interval,
                        .tick = tick,
                        .input_fd = has_terminal ? STDIN_FILENO : keyboard.fd(),
                        .take_input = take_input});
    if (misses_some) {
      capture.sampler.notify = capture.sampler.opening.warn = [](std::string_view) {};
      capture.sampler.opening.explain = {};
      continue;
    }
    view->finish();
    print_status(view->symbol_tables());
    std::ignore = input.conclude(*session);
    return conclude_watch(loop.finish(), target);
  }
}

}  // namespace

Command top_command(const KvmContext& context) {
  const auto targets = std::make_shared<TargetOptions>(context);
  const auto input = std::make_shared<InputOptions>(context);
  const auto request = std::make_shared<TopRequest>();
  request->sampling.host = context.host;
  request->sampling.guests = context.guests;
  return {
      .usage = "[OPTIONS] [[--] COMMAND...]",
      .description =
          "Shows where a target spends its time right now (default: the whole machine, or else "
          "your processes).",
      .options = targets->event_options() + top_rate_options(*request) +
                 branch_options(request->sampling) + collection_options(request->sampling) +
                 without(targets->target_options() + targets->runtime_options(), "delay control") +
                 targets->guest_memory_options() + top_options(*request) +
                 request->sort.options("s,sort", "Group by these (default: dso,sym)") +
                 request->sort.field_options("fields") + top_row_options(*request) +
                 annotation_options(request->view.browser.annotation) +
                 OptionTable{input->ignore_callees_option(), top_force_option(*input)} +
                 without_letters(
                     without(input->analysis_options(),
                             "pid vm tid cpu time jobs no-itrace s390-guest-rule verbose modules"),
                     "cd"),
      .refused = "group",
      .operands = Operands::trailing,
      .run = [=](const Invocation& call) {
        return run_top(*input, *targets, *request, call.operands);
      }};
}

}  // namespace reperf
