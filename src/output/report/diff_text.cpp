#include "output/report/diff_text.h"

#include <algorithm>
#include <cmath>
#include "base/formatted.h"
#include "base/text.h"
#include "output/tables/table_writers.h"

namespace reperf {
namespace {

double diff_rank(const Comparison& comparison, const ComparedRow& row, DiffMeasure measure) {
  if (measure == DiffMeasure::delta) return comparison.change(row);
  if (measure == DiffMeasure::absolute_delta) return std::abs(comparison.change(row));
  return row.weights[0].period == 0 ? 0
                                    : static_cast<double>(row.weights[1].period) /
                                          static_cast<double>(row.weights[0].period);
}

std::vector<TableColumn> diff_columns(const DiffStyle& style) {
  std::vector<TableColumn> columns{{"baseline", ColumnType::percent, "Baseline"}};
  if (style.measure == DiffMeasure::ratio) {
    columns.push_back({.name = "ratio",
                       .type = ColumnType::real,
                       .heading = "         Ratio",
                       .decimals = 6,
                       .placeholder = "N/A"});
  } else {
    columns.push_back({.name = "delta",
                       .type = ColumnType::percent,
                       .heading = style.measure == DiffMeasure::delta ? "  Delta" : "Delta Abs",
                       .shows_sign = true});
  }
  for (const Key* key : style.keys)
    columns.push_back({std::string(key->name), ColumnType::text, std::string(trim(key->heading))});
  columns.push_back({"remark"});
  return columns;
}

TableRow diff_row(const Comparison& comparison, const ComparedRow& row, const DiffStyle& style) {
  const bool is_new = row.weights[0].samples == 0;
  TableRow cells(2);
  if (!is_new) cells[0] = comparison.share(row, 0);
  if (style.measure != DiffMeasure::ratio) {
    cells[1] = comparison.change(row);
  } else if (!is_new) {
    cells[1] = diff_rank(comparison, row, style.measure);
  }
  cells.insert(cells.end(), row.names.begin(), row.names.end());
  cells.emplace_back(std::string(comparison.is_noise(row) ? "(noise)" : ""));
  return cells;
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
  Table table(diff_columns(style));
  for (const ComparedRow& row : comparison.rows) table.add_row(diff_row(comparison, row, style));
  std::string heading = formatted("# Event '{}'\n", comparison.event);
  if (const auto& [before, after] = comparison.losses; before.samples > 0 || after.samples > 0)
    heading +=
        formatted("# Total Lost Samples: {} before, {} after\n", before.samples, after.samples);
  return (style.quiet ? "" : heading + "#\n") + table_text(table, {style.separator, !style.quiet}) +
         '\n';
}

}  // namespace reperf
