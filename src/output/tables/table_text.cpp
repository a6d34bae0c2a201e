#include <algorithm>

#include "base/strings/spreadsheet.h"
#include "base/strings/text.h"
#include "output/tables/table_writers.h"

namespace reperf {
namespace {

using TextCells = std::vector<std::string>;

std::string aligned_line(const Table& table, const TextCells& cells,
                         const std::vector<size_t>& widths, const TableTextStyle& style) {
  TextBuffer out;
  for (size_t column = 0; column < cells.size(); ++column) {
    if (column > 0) out.put(style.separator.value_or("  "));
    if (style.separator) {
      const bool is_text = table.columns()[column].type == ColumnType::text;
      out.put((is_text ? unquoted_cell : without_separator)(cells[column], *style.separator));
    } else if (table.columns()[column].type == ColumnType::text) {
      out.left(cells[column], widths[column]);
    } else {
      out.right(cells[column], widths[column]);
    }
  }
  const std::string_view line = out.text();
  return std::string(line.substr(0, line.find_last_not_of(' ') + 1)) + '\n';
}

}  // namespace

std::string table_text(const Table& table, const TableTextStyle& style) {
  TextCells headings;
  std::vector<size_t> widths;
  for (const TableColumn& column : table.columns()) {
    headings.push_back(column.heading);
    widths.push_back(column.heading.size());
  }
  while (!headings.empty() && headings.back().empty()) headings.pop_back();

  std::vector<TextCells> lines;
  for (const TableRow& row : table.rows()) {
    TextCells& cells = lines.emplace_back();
    for (size_t column = 0; column < row.size(); ++column) {
      cells.push_back(cell_text(table.columns()[column], row[column]));
      widths[column] = std::max(widths[column],
                                std::min(cells.back().size(), table.columns()[column].most_width));
    }
  }

  std::string text;
  if (style.headings) text = "# " + aligned_line(table, headings, widths, style);
  if (style.headings && !style.separator) {
    TextCells dots;
    for (size_t column = 0; column < headings.size(); ++column)
      dots.emplace_back(widths[column], '.');
    text += "# " + aligned_line(table, dots, widths, style) + "#\n";
  }
  for (const TextCells& cells : lines)
    text += (style.separator ? "" : "  ") + aligned_line(table, cells, widths, style);
  return text;
}

}  // namespace reperf
