#pragma once

#include "analysis/report/table/histogram.h"
#include "base/strings/text_buffer.h"

namespace reperf {

enum class GraphShape : u8 {
  graph,
  /// A graph whose shares are of the branch above.
  fractal,
  flat,
  folded,
};
enum class GraphValue : u8 { percent, period, count };

struct GraphStyle {
  GraphShape shape = GraphShape::graph;
  GraphValue value = GraphValue::percent;
  /// The most branches to show at one node; 0 for all.
  u32 branch_limit = 0;
  /// What tells frames apart, and so is shown with their names.
  Grain grain = Grain::function;
  /// For a fractal, in place of the histogram's threshold.
  double min_percent_of_parent = 0;
  /// Chains start with the last branches.
  bool of_branches = false;
  /// Events without chains show those of another event.
  bool borrowed = false;
  /// Large shares are coloured.
  bool colors = false;
};

/// "12.34%".
std::string percent_text(u64 part, u64 whole);

/// A branch's figure. `whole` is the period that a share is of.
std::string graph_value_text(GraphValue value, const Weight& weight, u64 whole);

/// A frame's name, and its line or offset if the grain is that fine.
std::string graph_frame_text(const Profile& profile, const Place& place, Grain grain);

/// Writes the call trees of one histogram.
class CallGraphWriter {
 public:
  /// With `omit_first_frame`, a tree's lone root is not repeated below the row that names it.
  CallGraphWriter(const Profile& profile, const Histogram& histogram, GraphStyle style,
                  bool omit_first_frame)
      : profile_(profile),
        histogram_(histogram),
        style_(style),
        omit_first_frame_(omit_first_frame) {}

  void write(TextBuffer& out, const Row& row) const;

 private:
  void write_graph(TextBuffer& out, const std::vector<CallNode>& roots, const Row& row) const;
  /// `parent` is what a fractal's shares are of.
  void write_branches(TextBuffer& out, std::span<const CallNode> nodes, Weight parent,
                      const std::string& margin) const;
  /// For the shapes that list whole chains.
  void write_chains(TextBuffer& out, const std::vector<CallNode>& roots) const;
  void write_frame(TextBuffer& out, PlaceId id) const;
  [[nodiscard]] std::string value_text(const Weight& weight, const Weight& parent = {}) const;
  /// Those that are not too light for a fractal.
  [[nodiscard]] std::span<const CallNode> heavy(std::span<const CallNode> nodes) const;
  [[nodiscard]] size_t shown(size_t branches) const;

  const Profile& profile_;
  const Histogram& histogram_;
  GraphStyle style_;
  bool omit_first_frame_;
};

}  // namespace reperf
