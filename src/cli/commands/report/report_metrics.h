#pragma once

#include "analysis/report/table/histogram.h"
#include "cli/shared/running/metric_options.h"

namespace reperf {

/// Gives each row the metrics that were named, or else those built-in ones that its group's events
/// allow. Throws if a named one cannot be computed from any group. `named` must outlive `options`.
void add_row_metrics(HistogramOptions& options, const MetricOptions& named,
                     const Recording& recording);

}  // namespace reperf
