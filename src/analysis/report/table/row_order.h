#pragma once

#include "analysis/report/table/histogram.h"

namespace reperf {

/// Puts the heaviest rows first, and equal ones in the order of the sort keys, unless other keys or
/// figures come before the weight. The order is total, so it does not depend on how the work was
/// shared out.
void sort_rows(Histogram& histogram, const Profile& profile, const HistogramOptions& options);

}  // namespace reperf
