#pragma once

#include "analysis/report/table/histogram.h"

namespace reperf {

/// What `build_histograms` does for a hierarchy. Each level is a histogram by the keys down to its
/// own, so that a row's total counts a recursive chain once at every level.
std::vector<Histogram> build_hierarchies(const Profile& profile, HistogramOptions options);

}  // namespace reperf
