#include "output/report/diff_text.h"

#include <algorithm>
#include <cmath>
#include "base/formatted.h"
#include "base/text.h"
#include "output/tables/table_writers.h"

namespace reperf {
namespace {

constexpr size_t kMostNameWidth = 48;

double diff_rank(const Comparison& comparison, const ComparedRow& row, DiffMeasure measure) {
  if (measure == DiffMeasure::delta) return comparison.change(row);
  if (measure == DiffMeasure::absolute_delta) return std::abs(comparison.change(row));
  return row.weights[0].period == 0 ? 0
                                    : static_cast<double>(row.weights[1].period) /
                                          static_cast<double>(row.weights[0].period);
}

/// The change of a weight, in milliseconds if it is a time.
double amount_changed(const Comparison& comparison, const std::array<Weight, 2>& weights) {
  const double change =
      static_cast<double>(weights[1].period) - static_cast<double>(weights[0].period);
  return comparison.unit == WeightUnit::nanoseconds ? change / kNanosPerMilli : change;
}

double percent_changed(const std::array<Weight, 2>& weights) {
  return percent_of(weights[1].period, weights[0].period) - 100;
}

std::string amount_text(const Comparison& comparison, const Weight& weight) {
  const std::string amount =
      comparison.unit == WeightUnit::nanoseconds
          ? formatted("{:.1f} ms", static_cast<double>(weight.period) / kNanosPerMilli)
          : std::to_string(weight.period);
  return formatted("{} in {}", amount, counted(weight.samples, "sample"));
}

std::string diff_heading(const Comparison& comparison) {
  const auto& totals = comparison.totals;
  std::string text =
      formatted("# Event '{}'\n# Total: {} before, {} after", comparison.event,
                amount_text(comparison, totals[0]), amount_text(comparison, totals[1]));
  if (comparison.unit && totals[0].period > 0)
    text += formatted(": {:+.2f}%{}", percent_changed(totals),
                      is_weight_noise(totals) ? " (noise)" : "");
  if (const auto& [before, after] = comparison.losses; before.samples > 0 || after.samples > 0)
    text += formatted("\n# Total Lost Samples: {} before, {} after", before.samples, after.samples);
  return text + "\n#\n";
}

/// Says which of the changes that are shown lie within sampling noise.
std::string noise_remark(const Comparison& comparison, const ComparedRow& row,
                         DiffMeasure measure) {
  const bool weight = is_weight_noise(row.weights);
  const bool share = comparison.is_share_noise(row);
  if (measure == DiffMeasure::ratio) return weight ? "(noise)" : "";
  if (!comparison.unit || weight == share) return share ? "(noise)" : "";
  if (share) return "(share: noise)";
  return comparison.unit == WeightUnit::nanoseconds ? "(time: noise)" : "(count: noise)";
}

/// A column, and how to fill it.
struct DiffColumn {
  TableColumn column;
  std::function<TableCell(const ComparedRow&)> cell;
};

/// For a figure that needs a weight before.
TableCell unless_new(const ComparedRow& row, double figure) {
  return row.weights[0].samples > 0 ? TableCell(figure) : TableCell();
}

DiffColumn measure_column(const Comparison& comparison, DiffMeasure measure) {
  if (measure == DiffMeasure::ratio) {
    return {{.name = "ratio",
             .type = ColumnType::real,
             .heading = "         Ratio",
             .decimals = 6,
             .placeholder = "N/A"},
            [&comparison](const ComparedRow& row) {
              return unless_new(row, diff_rank(comparison, row, DiffMeasure::ratio));
            }};
  }
  return {{.name = "delta",
           .type = ColumnType::percent,
           .heading = measure == DiffMeasure::delta ? "  Delta" : "Delta Abs",
           .shows_sign = true},
          [&comparison](const ComparedRow& row) { return TableCell(comparison.change(row)); }};
}

std::vector<DiffColumn> diff_columns(const Comparison& comparison, const DiffStyle& style) {
  std::vector<DiffColumn> columns{
      {{"baseline", ColumnType::percent, "Baseline"},
       [&](const ComparedRow& row) { return unless_new(row, comparison.share(row, 0)); }},
      measure_column(comparison, style.measure)};
  for (size_t index = 0; index < style.keys.list.size(); ++index) {
    const Key& key = *style.keys.list[index];
    columns.push_back({{.name = std::string(key.name),
                        .heading = std::string(trim(key.heading)),
                        .most_width = kMostNameWidth},
                       [index](const ComparedRow& row) { return TableCell(row.names[index]); }});
  }
  columns.push_back(
      {{"remark", ColumnType::text, style.separator ? "Noise" : ""}, [&](const ComparedRow& row) {
         return TableCell(noise_remark(comparison, row, style.measure));
       }});
  if (!comparison.unit) return columns;
  const bool is_time = comparison.unit == WeightUnit::nanoseconds;
  // perf's columns keep their places, for the programs that read them; so does a separated remark.
  columns.insert(
      style.separator ? columns.end() : columns.end() - 1,
      {{{.name = "amount",
         .type = ColumnType::real,
         .heading = is_time ? "Time (ms)" : "Count",
         .decimals = is_time ? 1 : 0,
         .shows_sign = true},
        [&](const ComparedRow& row) { return TableCell(amount_changed(comparison, row.weights)); }},
       {{.name = "growth",
         .type = ColumnType::percent,
         .heading = is_time ? "Time" : "Growth",
         .decimals = 1,
         .shows_sign = true,
         .placeholder = "new"},
        [](const ComparedRow& row) { return unless_new(row, percent_changed(row.weights)); }}});
  return columns;
}

}  // namespace

std::string diff_text(Comparison comparison, const DiffStyle& style) {
  if (style.baseline_only)
    std::erase_if(comparison.rows,
                  [](const ComparedRow& row) { return row.weights[0].samples == 0; });
  std::ranges::stable_sort(comparison.rows, std::greater(), [&](const ComparedRow& row) {
    return std::pair(diff_rank(comparison, row, style.measure),
                     std::abs(amount_changed(comparison, row.weights)));
  });
  const std::vector<DiffColumn> columns = diff_columns(comparison, style);
  std::vector<TableColumn> descriptions;
  descriptions.reserve(columns.size());
  for (const DiffColumn& each : columns) descriptions.push_back(each.column);
  Table table(std::move(descriptions));
  for (const ComparedRow& row : comparison.rows) {
    TableRow cells;
    for (const DiffColumn& each : columns) cells.push_back(each.cell(row));
    table.add_row(std::move(cells));
  }
  return (style.quiet ? "" : diff_heading(comparison)) +
         table_text(table, {style.separator, !style.quiet}) + '\n';
}

}  // namespace reperf
