#include "cli/shared/views/call_graph_option.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "kernel/events/event_settings.h"

namespace reperf {
namespace {

constexpr auto kGraphValues = word_table<GraphValue>("value", {{"percent", GraphValue::percent},
                                                               {"period", GraphValue::period},
                                                               {"count", GraphValue::count}});

constexpr auto kGraphGrains = word_table<Grain>(
    "key",
    {{"function", Grain::function}, {"address", Grain::instruction}, {"srcline", Grain::line}});

/// As in perf, the start of a word stands for the first that it fits.
std::string_view completed_graph_word(std::string_view start) {
  for (const std::string_view word :
       split("none graph flat fractal folded caller callee function address srcline branch "
             "percent period count",
             " ")) {
    if (word.starts_with(start)) return word;
  }
  return start;
}

void parse_call_graph(std::string_view list, const CallGraphSettings& settings) {
  GraphStyle& graph = settings.graph;
  settings.call_trees = true;
  bool threshold_given = false;
  for (const std::string_view given : split(list, ", ")) {
    const std::string_view word = completed_graph_word(given);
    if (word == "none") {
      settings.call_trees = false;
    } else if (word == "branch") {
      graph.of_branches = true;
    } else if (const auto shape = kGraphShapes.find(word)) {
      graph.shape = *shape;
    } else if (const auto order = kChainOrders.find(word)) {
      settings.order = order;
    } else if (const auto grain = kGraphGrains.find(word)) {
      graph.grain = *grain;
    } else if (const auto value = kGraphValues.find(word)) {
      graph.value = *value;
    } else if (parse_real(word) && !std::exchange(threshold_given, true)) {
      settings.histogram.min_branch_percent = parse_percent(word);
    } else if (const auto limit = parse_integer<u32>(word)) {
      graph.branch_limit = *limit;
    } else {
      throw Error(formatted("reperf has no call-graph setting '{}'", printable(word)),
                  "Combine none, graph, fractal, flat or folded; a threshold in percent; a limit "
                  "on branches; caller or callee; function, srcline or address; branch; and "
                  "percent, period or count.");
    }
  }
}

}  // namespace

Option call_graph_option(const CallGraphSettings& settings) {
  return {"g,call-graph",
          Takes::value_if_any,
          "HOW",
          "Any of none|graph|fractal|flat|folded, THRESHOLD, LIMIT, caller|callee, "
          "function|srcline|address, branch, percent|period|count",
          [settings](std::string_view list) { parse_call_graph(list, settings); },
          [settings] { settings.call_trees = false; },
          [settings](std::string_view list) {
            parse_call_graph(list, settings);
            // A default shapes the graphs, but does not insist on them.
            if (settings.call_trees == true) settings.call_trees.reset();
          }};
}

OptionTable with_graph_words(OptionTable options, const CallGraphSettings& settings) {
  const auto switch_on = option_named(options, "g").apply;
  Option& option = option_named(options, "call-graph");
  option.help += "; then any words of report's -g, as in fp,graph,0.5,caller";
  option.apply = [settings, switch_on, choose_method = option.apply](std::string_view list) {
    const auto next_word = [&] { return list.substr(0, list.find(',')); };
    if (const auto mode = parse_call_graph_mode(next_word())) {
      std::string method(take_until(list, ','));
      if (mode != CallGraph::branch_records && parse_integer<u64>(next_word()))
        method += formatted(",{}", take_until(list, ','));
      choose_method(method);
    } else {
      switch_on("");
    }
    try {
      if (!list.empty()) parse_call_graph(list, settings);
    } catch (const Error& error) {
      throw Error(error.what(), formatted("Start with auto, fp, dwarf or lbr. {}", error.fix()));
    }
  };
  return options;
}

void check_graphs_for_browser(const GraphStyle& graph) {
  if (graph.shape == GraphShape::flat || graph.shape == GraphShape::folded ||
      graph.grain != Grain::function)
    throw Error("the browser shows call chains as trees of functions",
                "Ask for flat, folded, srcline or address with --stdio.");
}

Option reference_chains_option(GraphStyle& graph) {
  return flag("show-ref-call-graph",
              "Give samples without a call chain that of their thread's sample before",
              graph.borrowed);
}

void settle_threshold(GraphStyle& graph, double& min_branch_percent) {
  if (graph.shape == GraphShape::fractal)
    graph.min_percent_of_parent = std::exchange(min_branch_percent, 0);
}

void keep_for_graphs(ProfileOptions& profile, const GraphStyle& graph, const Recording& recording) {
  ChainOptions& chains = profile.chains;
  if (graph.of_branches && !std::exchange(chains.branch_history, true)) {
    if (!recording.events.samples(PERF_SAMPLE_BRANCH_STACK))
      throw Error(formatted("'{}' does not say which branches were taken", recording.name),
                  "Leave 'branch' out of -g, or record again with -b.");
    chains.history_of_functions = graph.grain == Grain::function;
  }
  if (profile.call_chains && !chains.branch_history && graph.grain > Grain::function)
    profile.grain = std::max(profile.grain, graph.grain);
  if (!graph.borrowed) return;
  if (!recording.events.has_chains() || !recording.events.timed() || chains.branch_history ||
      profile.keys.weighing != Weighing::periods)
    throw Error("--show-ref-call-graph needs samples with times, and an event with call chains",
                "Record as with -e 'A/call-graph=fp/,B/call-graph=no/', and leave out the options "
                "for branches and memory.");
  chains.borrows_chains = profile.keeps_times = true;
  profile.keys = profile.keys.with({&kThreadKey});
}

}  // namespace reperf
