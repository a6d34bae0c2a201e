#pragma once

#include "base/word_table.h"
#include "cli/syntax/options.h"
#include "output/report/call_graph_text.h"

namespace reperf {

/// Words of -g.
inline constexpr auto kGraphShapes =
    word_table<GraphShape>("shape", {{"graph", GraphShape::graph}, {"folded", GraphShape::folded}});
inline constexpr auto kChainOrders = word_table<ChainOrder>(
    "order", {{"caller", ChainOrder::caller}, {"callee", ChainOrder::callee}});

/// What the words of -g set.
struct CallGraphSettings {
  GraphStyle& graph;
  HistogramOptions& histogram;
  std::optional<bool>& call_trees;
  std::optional<ChainOrder>& order;
};

/// -g, for commands that show call graphs.
Option call_graph_option(const CallGraphSettings& settings);

}  // namespace reperf
