#pragma once

#include "base/strings/word_table.h"
#include "cli/syntax/options.h"
#include "output/report/call_graph_text.h"

namespace reperf {

/// Words of -g.
inline constexpr auto kGraphShapes =
    word_table<GraphShape>("shape", {{"graph", GraphShape::graph},
                                     {"flat", GraphShape::flat},
                                     {"fractal", GraphShape::fractal},
                                     {"folded", GraphShape::folded}});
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
/// Lets --call-graph among these options of `rate_options` take the words of -g too.
OptionTable with_graph_words(OptionTable options, const CallGraphSettings& settings);
/// Throws if the browser cannot show such graphs.
void check_graphs_for_browser(const GraphStyle& graph);
/// --show-ref-call-graph.
Option reference_chains_option(GraphStyle& graph);

/// Call it once all options are known. A fractal's threshold is a share of the branch above, so it
/// moves into the style, and the trees are built whole.
void settle_threshold(GraphStyle& graph, double& min_branch_percent);

/// Makes a profile keep what such graphs show. Call it after its chain options have been set.
/// Throws if the recording does not fit.
void keep_for_graphs(ProfileOptions& profile, const GraphStyle& graph, const Recording& recording);

}  // namespace reperf
