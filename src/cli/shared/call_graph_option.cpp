#include "cli/shared/call_graph_option.h"

#include "base/formatted.h"
#include "base/text.h"

namespace reperf {
namespace {

constexpr auto kGraphValues = word_table<GraphValue>("value", {{"percent", GraphValue::percent},
                                                               {"period", GraphValue::period},
                                                               {"count", GraphValue::count}});

void parse_call_graph(std::string_view list, const CallGraphSettings& settings) {
  GraphStyle& graph = settings.graph;
  settings.call_trees = true;
  bool threshold_given = false;
  for (const std::string_view word : split(list, ",")) {
    if (word == "none") {
      settings.call_trees = false;
    } else if (const auto shape = kGraphShapes.find(word)) {
      graph.shape = *shape;
    } else if (const auto order = kChainOrders.find(word)) {
      settings.order = order;
    } else if (const auto value = kGraphValues.find(word)) {
      graph.value = *value;
    } else if (parse_real(word) && !std::exchange(threshold_given, true)) {
      settings.histogram.min_branch_percent = parse_percent(word);
    } else if (const auto limit = parse_integer<u32>(word)) {
      graph.branch_limit = *limit;
    } else if (word != "function") {
      throw Error(formatted("reperf has no call-graph setting '{}'", printable(word)),
                  "Combine none, graph or folded; a threshold in percent; a limit on branches; "
                  "caller or callee; "
                  "and percent, period or count.");
    }
  }
}

}  // namespace

Option call_graph_option(const CallGraphSettings& settings) {
  return {"g,call-graph",
          Takes::value_if_any,
          "HOW",
          "Any of none|graph|folded, THRESHOLD, LIMIT, caller|callee, percent|period|count",
          [settings](std::string_view list) { parse_call_graph(list, settings); },
          [settings] { settings.call_trees = false; }};
}

}  // namespace reperf
