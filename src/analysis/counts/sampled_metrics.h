#pragma once

#include "analysis/counts/stat_table.h"
#include "reading/session/timed_record.h"

namespace reperf {

/// The ratios that `stat` would show for what a group counted between two of its samples. The
/// records are those of one sample: one for each counter that grew.
std::vector<RowMetric> metrics_of_group(std::span<const TimedRecord> counters);

}  // namespace reperf
