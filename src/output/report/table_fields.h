#pragma once

#include "output/report/report_text.h"

namespace reperf {

/// What a table has columns for, from left to right: the usual figures or else the fields that
/// were named, and then all that is sorted by.
std::vector<Field> table_fields(const HistogramOptions& options, const ReportStyle& style);

struct FigureLook {
  std::string_view heading;
  /// For each event.
  size_t width;
};

FigureLook look_of(Figure figure, const HistogramOptions& options);

/// From these shares in percent on, a line is coloured.
constexpr double kWarmShare = 0.5;
constexpr double kHotShare = 5;

/// perf's escape sequence for a share: red if it is hot, green if it is warm, and else none.
std::string_view color_for(double percent);
constexpr std::string_view kEndOfColor = "\033[m";

}  // namespace reperf
