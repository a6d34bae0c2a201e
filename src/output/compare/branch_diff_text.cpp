#include "output/compare/branch_diff_text.h"

#include <cmath>

#include "base/strings/formatted.h"
#include "output/tables/table_writers.h"

namespace reperf {
namespace {

constexpr size_t kBlockColumnWidth = 70;
/// On a terminal. Its characters take more bytes than that.
constexpr size_t kSpreadColumnWidth = 17;
constexpr size_t kStreamColumnWidth = 35;

std::string block_change_text(const ComparedBlock& block, size_t file) {
  const TimedBlock* named = block.sides[0] != nullptr ? block.sides[0] : block.sides[file];
  if (named == nullptr) return {};
  const std::optional<double> change = block.change(file);
  return formatted("[{}] {:>4}", named->range,
                   change ? std::to_string(std::lround(*change))
                          : std::string(block.sides[0] != nullptr ? "gone" : "new"));
}

std::string block_spread_text(const ComparedBlock& block, size_t file) {
  constexpr auto kBars = std::to_array({"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"});
  const double change = std::abs(block.change(file).value_or(0));
  if (std::lround(change) == 0) return {};
  std::string text = formatted("±{:6.1f}% ", std::min(9999.9, 100 * block.error(file) / change));
  for (const double share : block.sides[file]->cycles.bins())
    text += kBars[static_cast<size_t>(std::ceil(share * (kBars.size() - 1)))];
  return text;
}

std::string stream_text(const HotStream& stream) {
  size_t width = kStreamColumnWidth;
  for (const std::string& name : stream.path) width = std::max(width, name.size());
  std::string text;
  const auto add_line = [&](const std::function<std::string(const StreamFigures&)>& cell) {
    const auto& [before, after] = stream.sides;
    text += formatted("{:>{}}", before ? cell(*before) : "", width);
    if (after) text += formatted("\t{:>{}}", cell(*after), width);
    text += '\n';
  };
  add_line([](const StreamFigures& figures) {
    return formatted("cycles: {}, hits: {:.2f}%", figures.cycles, figures.share);
  });
  add_line([](const StreamFigures&) { return "--------------------------"; });
  for (const std::string& name : stream.path) add_line([&](const StreamFigures&) { return name; });
  return text;
}

}  // namespace

std::string block_diff_text(std::span<const ComparedBlock> blocks, const DiffStyle& style) {
  const size_t width = style.separator ? 0 : kBlockColumnWidth;
  const auto to_right = [&](const std::string& text) {
    return std::string(width - std::min(width, text.size()), ' ') + text;
  };
  std::vector<TableColumn> columns;
  columns.push_back({.type = ColumnType::percent, .heading = style.heading("Baseline", 0)});
  for (size_t file = 1; file < style.files.size(); ++file) {
    columns.push_back(
        {.heading = to_right(style.heading("[Program Block Range] Cycles Diff", file)),
         .most_width = kBlockColumnWidth});
    if (style.shows_spread)
      columns.push_back(
          {.heading = style.heading("stddev/Hist", file), .most_width = kSpreadColumnWidth});
  }
  columns.push_back({.heading = "Shared Object"});
  columns.push_back({.heading = "Symbol", .most_width = 0});
  Table table(std::move(columns));
  for (const ComparedBlock& block : blocks) {
    const TimedBlock* baseline = block.sides[0];
    if (style.baseline_only && baseline == nullptr) continue;
    TableRow row{baseline != nullptr ? TableCell(baseline->function_share) : TableCell()};
    for (size_t file = 1; file < style.files.size(); ++file) {
      row.emplace_back(to_right(block_change_text(block, file)));
      if (style.shows_spread) row.emplace_back(block_spread_text(block, file));
    }
    row.emplace_back(block.name->binary);
    row.emplace_back(block.name->function);
    table.add_row(std::move(row));
  }
  return (style.quiet ? "" : style.file_list()) +
         table_text(table, {style.separator, !style.quiet}) + '\n';
}

std::string stream_diff_text(std::span<const HotStream> streams) {
  std::string text;
  const auto add_section = [&](std::string_view title, bool in_older, bool in_newer) {
    text += formatted("[ {} ]\n\n", title);
    size_t count = 0;
    for (const HotStream& stream : streams) {
      if (stream.sides[0].has_value() == in_older && stream.sides[1].has_value() == in_newer)
        text += formatted("hot chain {}{}:\n{}\n", in_older && in_newer ? "pair " : "", ++count,
                          stream_text(stream));
    }
  };
  add_section("Matched hot streams", true, true);
  add_section("Hot streams in old perf data only", true, false);
  add_section("Hot streams in new perf data only", false, true);
  return text;
}

}  // namespace reperf
