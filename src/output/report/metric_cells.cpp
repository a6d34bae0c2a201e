#include "output/report/metric_cells.h"

#include <cmath>

#include "base/strings/formatted.h"

namespace reperf {

size_t metric_width(const BoundMetric& metric) {
  return std::max<size_t>(9, metric.metric.name.size());
}

std::string metric_cell(const Histogram& histogram, const BoundMetric& metric, const Row& row) {
  const double value = histogram.value_of(metric, row);
  if (!std::isfinite(value)) return "-";
  if (metric.metric.unit.starts_with('%')) return formatted("{:.2f}%", value);
  const bool fits = value == 0 || (std::abs(value) >= 0.1 && std::abs(value) < 1e5);
  return fits ? formatted("{:.2f}", value) : formatted("{:.2e}", value);
}

}  // namespace reperf
