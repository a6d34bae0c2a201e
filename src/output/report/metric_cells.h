#pragma once

#include <string>

#include "analysis/report/table/histogram.h"

namespace reperf {

// A metric's column, in the text and in the browser.

size_t metric_width(const BoundMetric& metric);
/// A dash if the row has no figure.
std::string metric_cell(const Histogram& histogram, const BoundMetric& metric, const Row& row);

}  // namespace reperf
