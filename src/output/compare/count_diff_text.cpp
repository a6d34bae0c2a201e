#include "output/compare/count_diff_text.h"

#include <cmath>

#include "base/strings/formatted.h"
#include "output/tables/table_writers.h"

namespace reperf {
namespace {

/// Only an amount with a unit has a fraction.
TableCell count_cell(const ComparedCount& count, std::optional<double> value) {
  if (!value) return {};
  return count.unit.empty() && std::abs(*value) < 1e18 ? TableCell(i64{std::llround(*value)})
                                                       : TableCell(*value);
}

/// Why a count is missing, or is an estimate.
std::string count_remark(const ComparedCount& count) {
  std::vector<std::string> remarks;
  for (size_t side = 0; side < 2; ++side) {
    const std::optional<StatRow>& row = count.sides[side];
    const std::string_view when = side == 0 ? "before" : "after";
    if (!row || row->state != CountState::counted) {
      remarks.push_back(formatted("not {} {}",
                                  !row                                      ? "recorded"
                                  : row->state == CountState::not_supported ? "supported"
                                                                            : "counted",
                                  when));
    } else if (row->running_nanos < row->enabled_nanos) {
      remarks.push_back(formatted("scaled from {:.2f}% of the time {}",
                                  percent_of(row->running_nanos, row->enabled_nanos), when));
    }
  }
  return remarks.empty() ? "" : formatted("({})", join(remarks, "; "));
}

}  // namespace

Table count_diff_table(const std::vector<ComparedCount>& counts, const DiffStyle& style) {
  const bool as_ratio = style.measure == DiffMeasure::ratio;
  Table table({{"before", ColumnType::real, "Before"},
               {"after", ColumnType::real, "After"},
               {"delta", ColumnType::real, "Delta", 2, true},
               as_ratio ? TableColumn{"ratio", ColumnType::real, "Ratio", 6}
                        : TableColumn{"change", ColumnType::percent, "Change", 2, true},
               {"unit", ColumnType::text, "Unit"},
               {"event", ColumnType::text, "Event"},
               {"remark", ColumnType::text, style.separator ? "Remark" : ""}});
  for (const ComparedCount& count : counts) {
    const std::optional<double> before = count.value(0);
    const std::optional<double> after = count.value(1);
    if (style.baseline_only && !count.sides[0]) continue;
    std::optional<double> delta;
    std::optional<double> change;
    if (before && after) {
      delta = *after - *before;
      const double ratio = *after == *before ? 1 : *after / *before;
      change = as_ratio ? ratio : 100 * (ratio - 1);
    }
    table.add_row({count_cell(count, before), count_cell(count, after), count_cell(count, delta),
                   change ? TableCell(*change) : TableCell(), count.unit, count.event,
                   count_remark(count)});
  }
  return table;
}

std::string count_diff_text(const Table& table, const DiffStyle& style) {
  return (style.quiet
              ? ""
              : "# Counts of one run each. 'reperf compare' tells a change from noise.\n#\n") +
         table_text(table, {style.separator, !style.quiet});
}

}  // namespace reperf
