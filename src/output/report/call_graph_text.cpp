#include "output/report/call_graph_text.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "output/report/table_fields.h"
#include "symbols/tables/dwarf/source_map.h"

namespace reperf {
namespace {

constexpr std::string_view kMargin = "            ";
constexpr std::string_view kOpenColumn = "|          ";
constexpr std::string_view kEmptyColumn = "           ";
constexpr std::string_view kFlatFrameStart = "\n                ";

Weight weight_of(std::span<const CallNode> nodes) {
  Weight sum;
  for (const CallNode& node : nodes) sum += node.total;
  return sum;
}

/// A chain that ends at some node.
struct FoldedChain {
  std::vector<PlaceId> frames;
  Weight weight;
};

void fold(const std::vector<CallNode>& nodes, std::vector<PlaceId>& path, u64 min_period,
          std::vector<FoldedChain>& chains) {
  for (const CallNode& node : nodes) {
    path.insert(path.end(), node.frames.begin(), node.frames.end());
    fold(node.children, path, min_period, chains);
    if (node.own.samples > 0 && node.own.period >= min_period) chains.push_back({path, node.own});
    path.resize(path.size() - node.frames.size());
  }
}

/// As in " (predicted:66.7% cycles:4)". Branches that were all predicted need no word.
void write_branch_counts(TextBuffer& out, const CallNode& node, const PlaceId& frame) {
  if (node.counts.empty()) return;
  const BranchCounts& counts = node.counts[&frame - node.frames.data()];
  std::vector<std::string> parts;
  if (counts.mispredicted > 0)
    parts.push_back(formatted("predicted:{:.1f}%", counts.predicted_percent()));
  if (counts.aborts > 0) parts.push_back(formatted("abort:{}", counts.aborts));
  if (counts.timed > 0) parts.push_back(formatted("cycles:{}", counts.mean_cycles()));
  if (!parts.empty()) out.put(formatted(" ({})", join(parts, " ")));
}

}  // namespace

std::string percent_text(u64 part, u64 whole) {
  return formatted("{:.2f}%", percent_of(part, whole));
}

std::string graph_value_text(GraphValue value, const Weight& weight, u64 whole) {
  if (value == GraphValue::percent) return percent_text(weight.period, whole);
  return std::to_string(value == GraphValue::period ? weight.period : weight.samples);
}

std::string graph_frame_text(const Profile& profile, const Place& place, Grain grain) {
  std::string name = profile.name_or_address(place);
  if (grain < Grain::line) return name;
  const SourceDetail* source = profile.source(place);
  if (source != nullptr && !source->file.empty()) {
    const std::string line =
        formatted(" {}:{}", profile.binary(place)->shown_path(source->file), source->line);
    // The mark of an inlined function stays at the end.
    return name.insert(source->inlined.empty() ? name.size() : name.rfind(" ("), line);
  }
  const auto offset = profile.instruction(place);
  return offset ? formatted("{} +{}", name, *offset) : name;
}

void CallGraphWriter::write(TextBuffer& out, const Row& row) const {
  const std::vector<CallNode>& roots = histogram_.trees[row.tree];
  if (roots.empty()) return;
  if (style_.shape == GraphShape::folded || style_.shape == GraphShape::flat) {
    write_chains(out, roots);
  } else {
    const size_t start = out.size();
    write_graph(out, roots, row);
    if (out.size() > start) out.put('\n');
  }
}

void CallGraphWriter::write_graph(TextBuffer& out, const std::vector<CallNode>& roots,
                                  const Row& row) const {
  std::string margin(kMargin);
  if (roots.size() > 1 || roots[0].total.period != row.figures.total_period) {
    write_branches(out, roots, {weight_of(roots).samples, row.figures.total_period}, margin);
    return;
  }
  // A trunk that carries the whole row needs no figure.
  const auto trunk = std::span(roots[0].frames).subspan(omit_first_frame_ ? 1 : 0);
  for (const PlaceId& frame : trunk) {
    out.put(margin);
    if (&frame == trunk.data()) {
      out.put(formatted("|\n{}---", margin));
      margin += "   ";
    }
    write_frame(out, frame);
    write_branch_counts(out, roots[0], frame);
    out.put('\n');
  }
  write_branches(out, roots[0].children, roots[0].total, margin);
}

std::span<const CallNode> CallGraphWriter::heavy(std::span<const CallNode> nodes) const {
  if (style_.shape != GraphShape::fractal) return nodes;
  const u64 all = weight_of(nodes).period;
  while (!nodes.empty() &&
         percent_of(nodes.back().total.period, all) < style_.min_percent_of_parent)
    nodes = nodes.first(nodes.size() - 1);
  return nodes;
}

void CallGraphWriter::write_branches(TextBuffer& out, std::span<const CallNode> nodes,
                                     Weight parent, const std::string& margin) const {
  nodes = heavy(nodes);
  const std::span<const CallNode> listed = nodes.first(shown(nodes.size()));
  // A fractal ends with a line for what its branches leave of the whole.
  Weight rest;
  if (style_.shape == GraphShape::fractal && !listed.empty()) {
    const Weight sum = weight_of(listed);
    rest = {parent.samples - sum.samples, parent.period - sum.period};
  }
  for (const CallNode& node : listed) {
    const std::string_view column =
        &node == &nodes.back() && rest.period == 0 ? kEmptyColumn : kOpenColumn;
    const std::string inner_margin = margin + std::string(column);
    out.put(formatted("{}{}\n{}{}--{}--", margin, kOpenColumn, margin, column[0],
                      value_text(node.total, parent)));
    for (const PlaceId& frame : node.frames) {
      if (&frame != node.frames.data()) out.put(inner_margin);
      write_frame(out, frame);
      write_branch_counts(out, node, frame);
      out.put('\n');
    }
    write_branches(out, node.children, weight_of(node.children), inner_margin);
  }
  if (rest.period > 0 && (rest.samples > 0 || style_.value != GraphValue::count))
    out.put(formatted("{} --{}--[...]\n", margin, value_text(rest, parent)));
}

void CallGraphWriter::write_chains(TextBuffer& out, const std::vector<CallNode>& roots) const {
  std::vector<FoldedChain> chains;
  std::vector<PlaceId> path;
  fold(roots, path, histogram_.min_branch_period, chains);
  std::stable_sort(chains.begin(), chains.end(), [](const FoldedChain& a, const FoldedChain& b) {
    return a.weight.period > b.weight.period;
  });
  const bool is_flat = style_.shape == GraphShape::flat;
  for (const FoldedChain& chain : std::span(chains).first(shown(chains.size()))) {
    if (is_flat) out.put(kEmptyColumn);
    out.put(value_text(chain.weight));
    for (const PlaceId& frame : chain.frames) {
      out.put(is_flat ? kFlatFrameStart : &frame == chain.frames.data() ? " " : ";");
      write_frame(out, frame);
    }
    out.put(is_flat ? "\n\n" : "\n");
  }
}

void CallGraphWriter::write_frame(TextBuffer& out, PlaceId id) const {
  const Place& place = profile_.place(id);
  place.named() && style_.grain < Grain::line
      ? out.put(profile_.name(place))
      : out.put(graph_frame_text(profile_, place, style_.grain));
}

std::string CallGraphWriter::value_text(const Weight& weight, const Weight& parent) const {
  const u64 whole = (style_.shape == GraphShape::fractal ? parent : histogram_.totals[0]).period;
  std::string text = graph_value_text(style_.value, weight, whole);
  if (!style_.colors || style_.value != GraphValue::percent) return text;
  const std::string_view color = color_for(percent_of(weight.period, whole));
  return color.empty() ? text : formatted("{}{}{}", color, text, kEndOfColor);
}

size_t CallGraphWriter::shown(size_t branches) const {
  return style_.branch_limit == 0 ? branches : std::min<size_t>(branches, style_.branch_limit);
}

}  // namespace reperf
