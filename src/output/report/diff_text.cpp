#include "output/report/diff_text.h"

#include <algorithm>
#include <cmath>
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "output/tables/table_writers.h"

namespace reperf {
namespace {

constexpr size_t kMostNameWidth = 48;

double percent_changed(const std::array<Weight, 2>& weights) {
  return percent_of(weights[1].period, weights[0].period) - 100;
}

std::string amount_text(const Comparison& comparison, const Weight& weight,
                        const DiffStyle& style) {
  const auto period = static_cast<double>(weight.period);
  const std::string amount = comparison.unit != WeightUnit::nanoseconds
                                 ? std::to_string(weight.period)
                             : style.shows_rates ? formatted("{:.3f} s", period / kNanosPerSecond)
                                                 : formatted("{:.1f} ms", period / kNanosPerMilli);
  return formatted("{} in {}", amount, counted(weight.samples, "sample"));
}

std::string totals_text(const Comparison& comparison, const DiffStyle& style) {
  const auto& totals = comparison.totals;
  std::string text = formatted("# {}: {} before, {} after", style.heading("Total", comparison.file),
                               amount_text(comparison, totals[0], style),
                               amount_text(comparison, totals[1], style));
  if (comparison.unit && totals[0].period > 0)
    text += formatted(": {:+.2f}%{}", percent_changed(totals),
                      is_weight_noise(totals) ? " (noise)" : "");
  if (const auto& [before, after] = comparison.losses; before.samples > 0 || after.samples > 0)
    text += formatted("\n# {}: {} before, {} after",
                      style.heading("Total Lost Samples", comparison.file), before.samples,
                      after.samples);
  return text + '\n';
}

std::string diff_heading(const ComparisonSet& set, const DiffStyle& style) {
  std::string text;
  for (const Comparison& comparison : set) {
    // A file with only one event is compared whatever that is called.
    if (&comparison == set.data() || comparison.event != (&comparison)[-1].event)
      text += formatted("# Event '{}'\n", comparison.event);
    text += totals_text(comparison, style);
  }
  return text + "#\n" + style.file_list();
}

/// Says which of the changes that are shown lie within sampling noise.
std::string noise_remark(const Comparison& comparison, const ComparedRow& row,
                         DiffMeasure measure) {
  const bool weight = is_weight_noise(row.weights);
  const bool share = comparison.is_share_noise(row);
  const std::string_view of_weight =
      comparison.unit == WeightUnit::nanoseconds ? "time: noise" : "count: noise";
  if (measure == DiffMeasure::ratio) return weight ? "noise" : "";
  if (measure == DiffMeasure::weighted)
    return std::string(weight && comparison.unit ? of_weight : "");
  if (!comparison.unit || weight == share) return share ? "noise" : "";
  return std::string(share ? "share: noise" : of_weight);
}

/// For a figure that needs a weight before.
TableCell unless_new(const ComparedRow& row, double figure) {
  return row.weights[0].samples > 0 ? TableCell(figure) : TableCell();
}

/// Lists the columns, each with the way to fill it.
class DiffColumns {
 public:
  DiffColumns(const ComparisonSet& set, const DiffStyle& style) : set_(set), style_(style) {
    if (style.shows_rates && set[0].unit == WeightUnit::nanoseconds) {
      add_rates(set[0]);
    } else {
      add_baseline();
      for (const Comparison& comparison : set) add_measure(comparison);
    }
    for (size_t index = 0; index < style.keys.list.size(); ++index) {
      add({.heading = std::string(trim(style.keys.list[index]->heading)),
           .most_width = kMostNameWidth},
          [index](const ComparedRow& row) { return TableCell(row.names[index]); });
    }
    // perf's columns keep their places, for the programs that read them; so does a separated
    // remark.
    if (style.separator) add_remarks();
    for (const Comparison& comparison : set) {
      if (comparison.unit) add_amounts(comparison);
    }
    if (!style.separator) add_remarks();
  }

  [[nodiscard]] Table table() const {
    Table table(columns_);
    for (size_t row = 0; row < set_[0].rows.size(); ++row) {
      TableRow cells;
      for (const auto& fill : fillers_) cells.push_back(fill(row));
      table.add_row(std::move(cells));
    }
    return table;
  }

 private:
  using CellOfRow = std::function<TableCell(const ComparedRow&)>;

  void add(TableColumn column, CellOfRow cell) {
    columns_.push_back(std::move(column));
    fillers_.emplace_back(
        [this, cell = std::move(cell)](size_t row) { return cell(set_[0].rows[row]); });
  }

  void add_for(const Comparison& comparison, TableColumn column, CellOfRow cell) {
    column.heading = style_.heading(column.heading, comparison.file);
    columns_.push_back(std::move(column));
    fillers_.emplace_back([&comparison, cell = std::move(cell)](size_t row) {
      return comparison.rows[row].is_absent() ? TableCell() : cell(comparison.rows[row]);
    });
  }

  void add_baseline() {
    add({.type = ColumnType::percent, .heading = style_.heading("Baseline", 0)},
        [this](const ComparedRow& row) { return unless_new(row, set_[0].share(row, 0)); });
    if (style_.shows_periods)
      add({.type = ColumnType::count, .heading = style_.heading("   Base period", 0)},
          [](const ComparedRow& row) { return TableCell(row.weights[0].period); });
  }

  void add_measure(const Comparison& comparison) {
    if (style_.measure == DiffMeasure::ratio) {
      add_for(comparison,
              {.type = ColumnType::real,
               .heading = "         Ratio",
               .decimals = 6,
               .placeholder = "N/A"},
              [](const ComparedRow& row) { return unless_new(row, row.ratio().value_or(0)); });
    } else if (style_.measure == DiffMeasure::weighted) {
      add_for(comparison, {.type = ColumnType::real, .heading = " Weighted diff", .decimals = 0},
              [this](const ComparedRow& row) {
                const long double change = row.weighted_change(style_.factors);
                return std::abs(change) < 9e18L ? TableCell(static_cast<i64>(change))
                                                : TableCell(static_cast<double>(change));
              });
    } else {
      add_for(comparison,
              {.type = ColumnType::percent,
               .heading = style_.measure == DiffMeasure::delta ? "  Delta" : "Delta Abs",
               .shows_sign = true},
              [&comparison](const ComparedRow& row) { return TableCell(comparison.change(row)); });
    }
    if (style_.shows_formulas)
      add_for(comparison, {.heading = "Formula"}, [this, &comparison](const ComparedRow& row) {
        return TableCell(diff_formula(comparison, row, style_));
      });
    if (style_.shows_periods)
      add_for(comparison, {.type = ColumnType::count, .heading = "        Period"},
              [](const ComparedRow& row) { return TableCell(row.weights[1].period); });
  }

  void add_rates(const Comparison& comparison) {
    constexpr double kMillisPerPercent = 10;
    for (size_t side = 0; side < 2; ++side) {
      add({.type = ColumnType::real, .heading = side == 0 ? "Before (ms/s)" : "After (ms/s)"},
          [&comparison, side](const ComparedRow& row) {
            return TableCell(kMillisPerPercent * comparison.share(row, side));
          });
    }
    add({.type = ColumnType::real, .heading = "Change", .shows_sign = true},
        [&comparison](const ComparedRow& row) {
          return TableCell(kMillisPerPercent * comparison.change(row));
        });
  }

  void add_both_amounts(bool is_time) {
    const double unit = is_time ? kNanosPerSecond : 1;
    const auto add_amount = [&](std::string_view heading, DiffFactors factors) {
      add({.type = ColumnType::real,
           .heading = formatted("{}{}", heading, is_time ? " (s)" : ""),
           .decimals = is_time ? 3 : 0,
           .shows_sign = factors == DiffFactors{1, 1}},
          [=](const ComparedRow& row) {
            return TableCell(static_cast<double>(row.weighted_change(factors)) / unit);
          });
    };
    add_amount("Before", {-1, 0});
    add_amount("After", {0, 1});
    add_amount("Change", {1, 1});
  }

  void add_change_of_amount(const Comparison& comparison, bool is_time) {
    add_for(comparison,
            {.type = ColumnType::real,
             .heading = is_time ? "Time (ms)" : "Count",
             .decimals = is_time ? 1 : 0,
             .shows_sign = true},
            [is_time](const ComparedRow& row) {
              const auto change = static_cast<double>(row.period_change());
              return TableCell(is_time ? change / kNanosPerMilli : change);
            });
  }

  void add_amounts(const Comparison& comparison) {
    const bool is_time = comparison.unit == WeightUnit::nanoseconds;
    style_.shows_rates ? add_both_amounts(is_time) : add_change_of_amount(comparison, is_time);
    add_for(comparison,
            {.type = ColumnType::percent,
             .heading = is_time && !style_.shows_rates ? "Time" : "Growth",
             .decimals = 1,
             .shows_sign = true,
             .placeholder = set_.size() == 1 ? "new" : ""},
            [](const ComparedRow& row) { return unless_new(row, percent_changed(row.weights)); });
  }

  void add_remarks() {
    columns_.push_back({.heading = style_.separator ? "Noise" : ""});
    fillers_.emplace_back([this](size_t index) {
      std::vector<std::string> remarks;
      for (const Comparison& comparison : set_) {
        const ComparedRow& row = comparison.rows[index];
        const std::string remark = noise_remark(comparison, row, style_.measure);
        if (!row.is_absent() && !remark.empty())
          remarks.push_back(formatted("({})", style_.heading(remark, comparison.file)));
      }
      return TableCell(join(remarks, " "));
    });
  }

  const ComparisonSet& set_;
  const DiffStyle& style_;
  std::vector<TableColumn> columns_;
  std::vector<std::function<TableCell(size_t row)>> fillers_;
};

}  // namespace

std::string DiffStyle::heading(std::string_view text, size_t of_file) const {
  return files.size() > 2 ? formatted("{}/{}", text, of_file) : std::string(text);
}

std::string DiffStyle::file_list() const {
  if (!lists_files) return {};
  std::string text = "# Data files:\n";
  for (size_t index = 0; index < files.size(); ++index)
    text += formatted("#  [{}] {} {}\n", index, files[index], index == 0 ? "(Baseline)" : "");
  return text + "#\n";
}

std::string diff_formula(const Comparison& comparison, const ComparedRow& row,
                         const DiffOrder& order) {
  const u64 before = row.weights[0].period;
  const u64 after = row.weights[1].period;
  if (order.measure == DiffMeasure::ratio) return formatted("{} / {}", after, before);
  if (order.measure == DiffMeasure::weighted)
    return formatted("({} * {}) - ({} * {})", after, order.factors[1], before, order.factors[0]);
  return formatted("({} * 100 / {}) - ({} * 100 / {})", after, comparison.totals[1].period, before,
                   comparison.totals[0].period);
}

std::string diff_text(const ComparisonSet& set, const DiffStyle& style) {
  return (style.quiet ? "" : diff_heading(set, style)) +
         table_text(DiffColumns(set, style).table(), {style.separator, !style.quiet}) + '\n';
}

}  // namespace reperf
