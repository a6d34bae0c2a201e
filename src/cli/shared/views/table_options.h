#pragma once

#include "cli/syntax/options.h"
#include "output/report/report_text.h"

namespace reperf {

/// --hierarchy, --column-widths and --group-sort-idx, for a view with a table like `report`'s.
OptionTable table_options(HistogramOptions& options, ReportStyle& style);

Option percentage_option(bool& is_relative);

/// --stdio-color. Until it is given, `colors` says whether standard output is a terminal for them.
Option color_option(bool& colors);

}  // namespace reperf
