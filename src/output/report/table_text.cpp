#include "output/report/table_text.h"

#include "base/strings/formatted.h"

namespace reperf {
namespace {

constexpr size_t kLevelIndent = 3;
/// Of what stands below a row.
constexpr size_t kRemarkIndent = 12;

template <class WriteCell>
void write_cells(TextBuffer& out, std::string_view prefix, std::span<const ReportColumn> columns,
                 std::string_view gap, WriteCell write) {
  for (const ReportColumn& column : columns) {
    out.put(std::exchange(prefix, gap));
    write(column);
  }
}

void write_titles(TextBuffer& out, std::string_view prefix, std::span<const ReportColumn> columns,
                  std::string_view gap) {
  if (std::ranges::all_of(columns, &std::string::empty, &ReportColumn::title)) return;
  write_cells(out, prefix, columns, gap,
              [&](const ReportColumn& column) { out.right(column.title, column.width); });
  out.put('\n');
}

bool starts_with_symbol(const SortKeys& keys) {
  return keys.fields.empty() && !keys.list.empty() && keys.list[0] == &kSymbolKey;
}

}  // namespace

bool is_shown(const Row& row, const Histogram& histogram, const ReportStyle& style) {
  return static_cast<double>(row.figures.total_period) >=
         static_cast<double>(histogram.totals[0].period) * style.min_percent / 100;
}

TableText::TableText(const Profile& profile, const Histogram& histogram,
                     const HistogramOptions& options, const ReportStyle& style)
    : histogram_(histogram),
      style_(style),
      columns_(profile, histogram, options, style),
      graphs_(profile, histogram, style.graph, starts_with_symbol(options.keys)) {}

void TableText::write_heading(TextBuffer& out) const {
  const auto write_line = [&](auto write) {
    write_cells(out, "# ", columns_.all(), columns_.gap(), write);
    out.put('\n');
  };
  write_titles(out, "# ", columns_.all(), columns_.gap());
  write_line([&](const ReportColumn& column) { ReportColumns::write_heading(out, column); });
  if (style_.separator) return;
  write_line([&](const ReportColumn& column) { out.repeat('.', column.width); });
  out.put("#\n");
}

void TableText::write_rows(TextBuffer& out, std::span<const Row> rows) {
  for (const Row& row : rows) {
    if (!is_shown(row, histogram_, style_)) continue;
    columns_.look_ahead(row);
    write_row(out, style_.separator ? "" : "  ", row);
    write_below(out, row);
  }
}

void TableText::write_row(TextBuffer& out, std::string_view prefix, const Row& row) {
  const std::span<const ReportColumn> columns = columns_.all();
  write_cells(out, prefix, columns, columns_.gap(), [&](const ReportColumn& column) {
    columns_.write(out, column, histogram_, row, &column == &columns.back());
  });
  out.put('\n');
}

void TableText::write_below(TextBuffer& out, const Row& row) const {
  if (!histogram_.sample_times.empty() && !histogram_.sample_times[row.number].empty()) {
    out.left("#", kRemarkIndent);
    out.put("sampled at");
    for (const Timestamp time : histogram_.sample_times[row.number])
      out.put(formatted(" {}.{:09}", raw(time) / kNanosPerSecond, raw(time) % kNanosPerSecond));
    out.put('\n');
  }
  graphs_.write(out, row);
}

std::span<const ReportColumn> TableText::figure_columns() const {
  const std::span<const ReportColumn> columns = columns_.all();
  return {columns.begin(), std::ranges::find_if(columns, &ReportColumn::names_rows)};
}

std::vector<const ReportColumn*> TableText::columns_of_level(size_t depth) const {
  std::vector<const ReportColumn*> columns;
  for (const Key* key : histogram_.level_keys[depth])
    columns.push_back(&*std::ranges::find(columns_.all(), Field{key}, &ReportColumn::field));
  return columns;
}

size_t TableText::deepest_indent() const {
  return kLevelIndent * (histogram_.upper_levels.size() + (style_.indents_for_ipc ? 1 : 0));
}

void TableText::write_outline_heading(TextBuffer& out) const {
  std::vector<std::string> names;
  size_t width = 0;
  for (size_t depth = 0; depth < histogram_.level_keys.size(); ++depth) {
    std::vector<std::string_view> parts;
    size_t own_width = kLevelIndent * depth;
    for (const ReportColumn* column : columns_of_level(depth)) {
      own_width += column->width + (parts.empty() ? 0 : 1);
      parts.push_back(trim(column->heading));
    }
    names.push_back(join(parts, "+"));
    width = std::max(width, own_width);
  }
  const std::string path = join(names, " / ");
  const std::string_view gap = columns_.gap();
  const size_t indent = style_.separator ? 0 : deepest_indent();
  const std::string start = formatted("# {:{}}", "", indent);

  write_titles(out, start, figure_columns(), gap);
  out.put(start);
  for (const ReportColumn& column : figure_columns()) {
    ReportColumns::write_heading(out, column);
    out.put(gap);
  }
  out.put(formatted("{}\n# ", path));
  out.repeat('.', indent);
  write_cells(out, "", figure_columns(), style_.separator ? gap : "..",
              [&](const ReportColumn& column) { out.repeat('.', column.width); });
  if (!figure_columns().empty()) out.put(gap);
  out.repeat('.', std::max(width, path.size()));
  out.put("\n#\n");
}

bool TableText::hides_all_below(const OutlineRow& row) const {
  const OutlineRow* const end = histogram_.outline.data() + histogram_.outline.size();
  for (const OutlineRow* next = &row + 1; next != end && next->depth > row.depth; ++next) {
    const Histogram& level = histogram_.level(next->depth);
    if (is_shown(level.rows[next->index], level, style_)) return false;
  }
  return true;
}

void TableText::write_outline(TextBuffer& out, std::span<const OutlineRow> rows) {
  std::vector<std::vector<const ReportColumn*>> of_level(histogram_.level_keys.size());
  for (size_t depth = 0; depth < of_level.size(); ++depth)
    of_level[depth] = columns_of_level(depth);
  TextBuffer cell;
  for (const OutlineRow& entry : rows) {
    const Histogram& level = histogram_.level(entry.depth);
    const Row& row = level.rows[entry.index];
    if (!is_shown(row, level, style_)) continue;
    out.repeat(' ', kLevelIndent * entry.depth);
    std::string_view gap = style_.separator ? "" : "  ";
    for (const ReportColumn& column : figure_columns()) {
      out.put(std::exchange(gap, columns_.gap()));
      columns_.write(out, column, level, row);
    }
    if (!style_.separator && !figure_columns().empty()) out.repeat(' ', deepest_indent());
    for (const ReportColumn* column : of_level[entry.depth]) {
      out.put(std::exchange(gap, columns_.gap()));
      cell.truncate(0);
      columns_.write(cell, *column, level, row, column == of_level[entry.depth].back());
      out.put(cell.text().substr(std::min(cell.size(), cell.text().find_first_not_of(' '))));
    }
    out.put('\n');
    if (&level == &histogram_) {
      write_below(out, row);
    } else if (hides_all_below(entry)) {
      const size_t indent = deepest_indent() + kLevelIndent * (entry.depth + 1);
      out.repeat(' ', kRemarkIndent + (style_.separator ? 0 : indent));
      out.put(formatted("no entry >= {:.2f}%\n", style_.min_percent));
    }
  }
}

}  // namespace reperf
