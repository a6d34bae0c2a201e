#pragma once

#include <string>

#include "analysis/counts/metric_grid.h"

namespace reperf {

enum class StatFormat : u8 { text, csv, json };

struct StatStyle {
  StatFormat format = StatFormat::text;
  std::string separator;
  /// Stands between groups of three digits, in text only.
  std::string thousands_separator;
  /// Each row starts with its time, and there is no frame around the table.
  bool intervals = false;
  /// In CSV, each row starts with the word "summary" where an interval's has its time.
  bool marks_summary = false;
  /// The footer has the time of each repeated run.
  bool lists_runs = false;
  /// If not 0, the columns of --metric-only for a whole run go on below once a line is this long.
  size_t line_width = 0;
};

/// The text of `perf stat`, for a whole run or for one interval. `title` says what was counted.
std::string format_stat(const StatTable& table, const StatStyle& style, std::string_view title);

/// The lines of --metric-only, which `frame_stat_rows` completes.
std::string format_metric_grid(const MetricGrid& grid, const StatTable& table,
                               const StatStyle& style, bool with_heading);

/// Adds the title and the times, if the style has them.
std::string frame_stat_rows(const std::string& rows, const StatTable& table, const StatStyle& style,
                            std::string_view title);

/// The line that names the columns of interval output; empty except for text.
std::string format_interval_heading(const StatTable& table, const StatStyle& style);

}  // namespace reperf
