#pragma once

#include "analysis/report/histogram.h"
#include "base/text_buffer.h"

namespace reperf {

enum class GraphShape : u8 { graph, folded };
enum class GraphValue : u8 { percent, period, count };

struct GraphStyle {
  GraphShape shape = GraphShape::graph;
  GraphValue value = GraphValue::percent;
  /// The most branches to show at one node; 0 for all.
  u32 branch_limit = 0;
};

/// "12.34%".
std::string percent_text(u64 part, u64 whole);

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
  void write_branches(TextBuffer& out, const std::vector<CallNode>& nodes,
                      const std::string& margin) const;
  void write_folded(TextBuffer& out, const std::vector<CallNode>& roots) const;
  void write_frame(TextBuffer& out, PlaceId id) const;
  [[nodiscard]] std::string value_text(const Weight& weight) const;
  [[nodiscard]] size_t shown(size_t branches) const;

  const Profile& profile_;
  const Histogram& histogram_;
  GraphStyle style_;
  bool omit_first_frame_;
};

}  // namespace reperf
