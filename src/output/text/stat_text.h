#pragma once

#include <string>

#include "analysis/counts/stat_table.h"

namespace reperf {

enum class StatFormat : u8 { text, csv, json };

struct StatStyle {
  StatFormat format = StatFormat::text;
  std::string separator;
  /// Stands between groups of three digits, in text only.
  std::string thousands_separator;
  /// Each row starts with its time, and there is no frame around the table.
  bool intervals = false;
};

/// The text of `perf stat`, for a whole run or for one interval. `title` says what was counted.
std::string format_stat(const StatTable& table, const StatStyle& style, std::string_view title);

/// The line that names the columns of interval output; empty except for text.
std::string format_interval_heading(Aggregation aggregation, const StatStyle& style);

}  // namespace reperf
