#include "output/export/flame_svg.h"

#include <cmath>
#include <set>

#include "analysis/report/flame_graph.h"
#include "base/strings/formatted.h"
#include "output/export/svg_sheet.h"

namespace reperf {
namespace {

using FlameRgb = std::array<int, 3>;

/// All colours are light enough for dark text.
struct FlameTint {
  std::string_view name;
  FlameRgb pale;
  FlameRgb deep;

  /// `depth` runs from 0 to 1.
  [[nodiscard]] std::string at(double depth) const {
    std::string colour = "#";
    for (size_t part = 0; part < pale.size(); ++part)
      colour += formatted("{:02x}", std::lround(pale[part] + depth * (deep[part] - pale[part])));
    return colour;
  }
};

/// In the order of CodeKind.
constexpr auto kKindTints = std::to_array<FlameTint>({{"user", {253, 216, 140}, {246, 176, 84}},
                                                      {"kernel", {252, 178, 160}, {244, 138, 116}},
                                                      {"guest", {222, 188, 248}, {196, 148, 240}},
                                                      {"JIT", {170, 232, 186}, {116, 208, 146}},
                                                      {"inlined", {176, 226, 244}, {124, 200, 232}},
                                                      {"other", {214, 218, 225}, {196, 201, 211}}});
constexpr FlameTint kMoreTint{"more", {250, 218, 212}, {244, 104, 92}};
constexpr FlameTint kLessTint{"less", {208, 224, 250}, {92, 150, 246}};
constexpr std::string_view kNoiseColour = "#d2d5db";

/// Tells neighbours apart. A name gets the same shade on every machine.
double shade_of(std::string_view name) {
  u32 hash = 0;
  for (const char c : name) hash = (hash + static_cast<u8>(c)) * 2'654'435'761U;
  return (hash >> 24) / 255.0;
}

std::string flame_amount(Weight weight, WeightUnit unit) {
  const std::string samples = counted(weight.samples, "sample");
  const auto nanos = static_cast<double>(weight.period);
  if (unit == WeightUnit::count)
    return weight.period == weight.samples
               ? samples
               : formatted("{} in {}", counted(weight.period, "event"), samples);
  if (weight.period >= kNanosPerSecond) return formatted("{:.2f} s in {}", nanos / 1e9, samples);
  if (weight.period >= kNanosPerMilli) return formatted("{:.1f} ms in {}", nanos / 1e6, samples);
  return formatted("{:.1f} µs in {}", nanos / 1e3, samples);
}

/// Draws the boxes, after `paint` has given each its colour and its figures.
void draw_flames(SvgSheet& sheet, const Profile& profile, const FlameGraph& graph,
                 const Losses& losses,
                 const std::function<void(const FlameBox&, SvgSheet::Box&)>& paint) {
  sheet.start_block(graph.rows);
  const u64 total = graph.boxes[0].weight.period;
  for (const FlameBox& box : graph.boxes) {
    SvgSheet::Box drawn{.width = 1, .name = "all"};
    if (box.depth > 0) {
      const Place& place = profile.place(box.frame);
      drawn = {.left = percent_of(box.offset, total) / 100,
               .width = percent_of(box.weight.period, total) / 100,
               .row = box.depth,
               .name = profile.name_or_address(place)};
      if (const std::string_view module = profile.module_name(place);
          !module.empty() && module != drawn.name)
        drawn.details = formatted(" ({})", module);
    }
    paint(box, drawn);
    sheet.add_box(drawn);
  }
  std::vector<std::string> missing;
  if (graph.too_narrow > 0) missing.push_back(counted(graph.too_narrow, "narrow frame"));
  if (graph.too_deep > 0)
    missing.push_back(
        formatted("{} above row {}", counted(graph.too_deep, "frame"), FlameGraph::kMostRows));
  if (!missing.empty())
    sheet.add_remark(
        formatted("Counted in their callers, but not drawn: {}.", join(missing, " and ")));
  if (const std::string text = losses.describe(); !text.empty()) sheet.add_remark(text);
}

std::string change_colour(const FlameChange& change) {
  if (change.is_noise) return std::string(kNoiseColour);
  return (change.strength > 0 ? kMoreTint : kLessTint).at(std::abs(change.strength));
}

std::string change_text(const Comparison& comparison, const std::array<Weight, 2>& weights) {
  const ComparedRow row{{}, weights};
  const std::string_view noise = FlameChange(comparison, weights).is_noise ? " (noise)" : "";
  if (weights[0].period == 0) return formatted("new{}", noise);
  if (weights[1].period == 0) return formatted("gone{}", noise);
  if (!comparison.unit) return formatted("{:+.2f} points{}", comparison.change(row), noise);
  return formatted("{:+.1f}%{}", 100 * (row.ratio().value_or(1) - 1), noise);
}

}  // namespace

void write_flame_svg(const Sink& sink, const Profile& profile, EventIndex event,
                     const std::string& title) {
  const FlameGraph graph(profile, FlatTree(profile), event);
  const ProfileEvent& own = profile.event(event);
  const Weight total = graph.boxes[0].weight;
  const auto kind_of = [&](const FlameBox& box) {
    return box.depth > 0 ? profile.kind(profile.place(box.frame)) : CodeKind::other;
  };
  SvgSheet sheet(formatted("{}: {}", own.name, flame_amount(total, own.unit)));
  sheet.add_remark(total.period < own.total.period
                       ? formatted("{}, filtered to {:.1f}% of the whole", title,
                                   percent_of(total.period, own.total.period))
                       : title);
  std::set<CodeKind> kinds;
  for (const FlameBox& box : graph.boxes) kinds.insert(kind_of(box));
  kinds.erase(CodeKind::other);
  std::vector<SvgSheet::LegendEntry> legend;
  legend.reserve(kinds.size());
  for (const CodeKind kind : kinds)
    legend.emplace_back() = {std::string(kKindTints[raw(kind)].name),
                             kKindTints[raw(kind)].at(0.5)};
  if (!legend.empty()) sheet.add_legend(legend);
  draw_flames(
      sheet, profile, graph, profile.losses, [&](const FlameBox& box, SvgSheet::Box& drawn) {
        drawn.colour = kKindTints[raw(kind_of(box))].at(shade_of(drawn.name));
        drawn.details += formatted(": {:.2f}%, {}", percent_of(box.weight.period, total.period),
                                   flame_amount(box.weight, own.unit));
      });
  sheet.write(sink);
}

void write_comparison_svg(const Sink& sink, const Profile& both, const Comparison& comparison,
                          const std::array<std::string, 2>& names) {
  const FlatTree tree(both);
  const std::array graphs{FlameGraph(both, tree, EventIndex{0}, EventIndex{1}),
                          FlameGraph(both, tree, EventIndex{1}, EventIndex{0})};
  const WeightUnit unit = comparison.unit.value_or(WeightUnit::count);
  const std::array totals{graphs[0].boxes[0].weight, graphs[1].boxes[0].weight};
  const auto& [old_event, new_event] = comparison.event_names;
  std::string title =
      old_event == new_event ? old_event : formatted("{} against {}", old_event, new_event);
  if (comparison.unit) title += ": " + change_text(comparison, totals);
  SvgSheet sheet(std::move(title));
  sheet.add_remark(
      formatted("Widths are shares of each run. Colours show how each frame's {} changed.",
                !comparison.unit            ? "share"
                : unit == WeightUnit::count ? "count"
                                            : "time"));
  sheet.add_legend(
      std::to_array<SvgSheet::LegendEntry>({{"gone", kLessTint.at(1)},
                                            {"halved", kLessTint.at(0.5)},
                                            {"less", kLessTint.at(0.1)},
                                            {"within noise", std::string(kNoiseColour)},
                                            {"more", kMoreTint.at(0.1)},
                                            {"doubled", kMoreTint.at(0.5)},
                                            {"new", kMoreTint.at(1)}}));
  for (size_t side = 0; side < 2; ++side) {
    sheet.add_heading(formatted("{}: {} ({})", side == 0 ? "Before" : "After",
                                flame_amount(totals[side], unit), names[side]));
    draw_flames(sheet, both, graphs[side], comparison.losses[side],
                [&](const FlameBox& box, SvgSheet::Box& drawn) {
                  std::array weights{box.weight, box.other};
                  if (side == 1) std::swap(weights[0], weights[1]);
                  drawn.colour = change_colour(FlameChange(comparison, weights));
                  drawn.details +=
                      formatted(": {}; {} before, {} after", change_text(comparison, weights),
                                flame_amount(weights[0], unit), flame_amount(weights[1], unit));
                });
  }
  sheet.write(sink);
}

}  // namespace reperf
