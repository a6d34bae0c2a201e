#include <cmath>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "output/stat/stat_fields.h"

namespace reperf {
namespace {

constexpr size_t kLeastFigureWidth = 20;
constexpr size_t kLeastCgroupWidth = 16;

std::string grid_figure_text(const std::optional<RowMetric>& figure) {
  return figure ? formatted("{:.{}f}", figure->value, figure->decimals) : "";
}

/// Without the rows that have no figure in them.
MetricGrid columns_of(const MetricGrid& grid, size_t first, size_t end) {
  const auto part = [&](const auto& all) {
    const auto wanted = std::span(all).subspan(first, end - first);
    return std::vector(wanted.begin(), wanted.end());
  };
  MetricGrid narrow{part(grid.headings), {}};
  for (const MetricGrid::Row& row : grid.rows) {
    MetricGrid::Row kept{row.place, part(row.figures)};
    if (std::ranges::any_of(kept.figures, [](const auto& figure) { return figure.has_value(); }))
      narrow.rows.push_back(std::move(kept));
  }
  return narrow;
}

class GridFormatter {
 public:
  GridFormatter(const MetricGrid& grid, const StatTable& table, const StatStyle& style)
      : grid_(grid), table_(table), style_(style), leading_(table, style) {
    for (const EventSpec& event : table.events) {
      if (!event.cgroup.empty())
        cgroup_width_ =
            std::max({cgroup_width_, kLeastCgroupWidth, printable(event.cgroup).size()});
    }
  }

  [[nodiscard]] std::string heading() const {
    if (style_.format == StatFormat::json || grid_.rows.empty()) return {};
    if (style_.format == StatFormat::text) {
      const size_t width = leading_.text(*grid_.rows[0].place).size();
      std::string start = table_.aggregation == Aggregation::port ? "   port" : "";
      if (style_.intervals) start = leading_.text_heading();
      return text_line(formatted("{:<{}}", start, width), "cgroup", grid_.headings) + '\n';
    }
    std::vector<std::string> fields = leading_.csv_heading();
    if (cgroup_width_ > 0) fields.emplace_back("cgroup");
    for (const std::string& name : grid_.headings)
      fields.push_back(stat_name_field(name, style_.separator));
    fields.emplace_back();
    return join(fields, style_.separator) + '\n';
  }

  [[nodiscard]] std::string line(const MetricGrid::Row& row) const {
    const std::string& cgroup = table_.events[row.place->event].cgroup;
    const std::string seen = row.seen() < 1 ? formatted("{:.2f}", 100 * row.seen()) : "";
    if (style_.format == StatFormat::json) return json_line(row, cgroup, seen);
    std::vector<std::string> cells(row.figures.size());
    std::transform(row.figures.begin(), row.figures.end(), cells.begin(), grid_figure_text);
    if (style_.format == StatFormat::text) {
      return text_line(leading_.text(*row.place), printable(cgroup), cells) +
             (seen.empty() ? "\n" : formatted("  ({}%)\n", seen));
    }
    std::vector<std::string> fields = leading_.csv(*row.place);
    if (cgroup_width_ > 0) fields.push_back(stat_name_field(cgroup, style_.separator));
    fields.insert(fields.end(), cells.begin(), cells.end());
    // perf ends each line with an empty field.
    fields.push_back(seen);
    return join(fields, style_.separator) + '\n';
  }

 private:
  [[nodiscard]] std::string text_line(std::string start, std::string_view cgroup,
                                      const std::vector<std::string>& cells) const {
    if (cgroup_width_ > 0) start += formatted(" {:<{}}", cgroup, cgroup_width_);
    for (size_t column = 0; column < cells.size(); ++column) {
      start += formatted("{}{:>{}}", column == 0 ? " " : "  ", cells[column],
                         std::max(grid_.headings[column].size(), kLeastFigureWidth));
    }
    return start;
  }

  [[nodiscard]] std::string json_line(const MetricGrid::Row& row, const std::string& cgroup,
                                      const std::string& seen) const {
    return stat_json_line([&](JsonWriter& writer) {
      leading_.write_json(writer, *row.place);
      if (cgroup_width_ > 0) writer.key("cgroup").verbatim(json_string(cgroup));
      for (const std::optional<RowMetric>& figure : row.figures) {
        if (figure) writer.key(figure->unit).value(grid_figure_text(figure));
      }
      if (!seen.empty()) writer.key("pcnt-running").verbatim(seen);
    });
  }

  const MetricGrid& grid_;
  const StatTable& table_;
  const StatStyle& style_;
  LeadingFields leading_;
  /// 0 if there are no cgroups.
  size_t cgroup_width_ = 0;
};

}  // namespace

std::string format_metric_grid(const MetricGrid& grid, const StatTable& table,
                               const StatStyle& style, bool with_heading) {
  const GridFormatter formatter(grid, table, style);
  const bool may_wrap =
      style.format == StatFormat::text && !style.intervals && style.line_width > 0;
  if (may_wrap && grid.headings.size() > 1 && formatter.heading().size() > style.line_width) {
    std::string text;
    for (size_t first = 0, end = 1; first < grid.headings.size(); first = end++) {
      while (end < grid.headings.size() &&
             GridFormatter(columns_of(grid, first, end + 1), table, style).heading().size() <=
                 style.line_width)
        ++end;
      text += (first > 0 ? "\n" : "") +
              format_metric_grid(columns_of(grid, first, end), table, style, true);
    }
    return text;
  }
  std::string text = with_heading ? formatter.heading() : "";
  for (const MetricGrid::Row& row : grid.rows) text += formatter.line(row);
  return text;
}

}  // namespace reperf
