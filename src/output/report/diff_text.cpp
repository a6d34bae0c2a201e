#include "output/report/diff_text.h"

#include <algorithm>
#include <cmath>
#include "base/formatted.h"
#include "base/text.h"

namespace reperf {
namespace {

using Cells = std::vector<std::string>;

double diff_rank(const Comparison& comparison, const ComparedRow& row, DiffMeasure measure) {
  if (measure == DiffMeasure::delta) return comparison.change(row);
  if (measure == DiffMeasure::absolute_delta) return std::abs(comparison.change(row));
  return row.weights[0].period == 0 ? 0
                                    : static_cast<double>(row.weights[1].period) /
                                          static_cast<double>(row.weights[0].period);
}

Cells diff_cells(const Comparison& comparison, const ComparedRow& row, const DiffStyle& style) {
  const bool is_new = row.weights[0].samples == 0;
  Cells cells{is_new ? "" : formatted("{:.2f}%", comparison.share(row, 0))};
  if (style.measure != DiffMeasure::ratio) {
    cells.push_back(formatted("{:+.2f}%", comparison.change(row)));
  } else {
    cells.push_back(is_new ? "N/A"
                           : formatted("{:.6f}", diff_rank(comparison, row, style.measure)));
  }
  for (const SortKey key : style.keys)
    cells.push_back(key == SortKey::comm  ? row.comm
                    : key == SortKey::dso ? row.module
                                          : row.function);
  cells.emplace_back(comparison.is_noise(row) ? "(noise)" : "");
  return cells;
}

std::string diff_line(const Cells& cells, const std::vector<size_t>& widths,
                      const DiffStyle& style) {
  std::string line;
  for (size_t column = 0; column < cells.size(); ++column) {
    const std::string cell = without_separator(cells[column], style.separator.value_or(""));
    if (column > 0) line += style.separator.value_or("  ");
    const size_t width = style.separator ? 0 : widths[column];
    line += column < 2 ? formatted("{:>{}}", cell, width) : formatted("{:<{}}", cell, width);
  }
  line.erase(line.find_last_not_of(' ') + 1);
  return line + '\n';
}

}  // namespace

std::string diff_text(Comparison comparison, const DiffStyle& style) {
  if (style.baseline_only)
    std::erase_if(comparison.rows,
                  [](const ComparedRow& row) { return row.weights[0].samples == 0; });
  std::stable_sort(comparison.rows.begin(), comparison.rows.end(),
                   [&](const ComparedRow& a, const ComparedRow& b) {
                     return diff_rank(comparison, a, style.measure) >
                            diff_rank(comparison, b, style.measure);
                   });
  Cells titles{"Baseline", std::to_array<const char*>(
                               {"  Delta", "Delta Abs", "         Ratio"})[raw(style.measure)]};
  for (const SortKey key : style.keys)
    titles.emplace_back(key == SortKey::comm  ? "Command"
                        : key == SortKey::dso ? "Shared Object"
                                              : "Symbol");
  std::vector<size_t> widths(titles.size() + 1);
  std::vector<Cells> lines{titles};
  for (const ComparedRow& row : comparison.rows)
    lines.push_back(diff_cells(comparison, row, style));
  for (const Cells& cells : lines) {
    for (size_t column = 0; column < cells.size(); ++column)
      widths[column] = std::max(widths[column], cells[column].size());
  }

  std::string text;
  if (!style.quiet) {
    Cells dots;
    for (size_t column = 0; column < titles.size(); ++column)
      dots.emplace_back(widths[column], '.');
    text = formatted("# Event '{}'\n#\n# {}", comparison.event, diff_line(titles, widths, style));
    if (!style.separator) text += formatted("# {}#\n", diff_line(dots, widths, style));
  }
  for (const Cells& cells : std::span(lines).subspan(1))
    text += (style.separator ? "" : "  ") + diff_line(cells, widths, style);
  return text + '\n';
}

}  // namespace reperf
