#pragma once

#include "analysis/counts/stat_table.h"

namespace reperf {

/// Fills in each row's metrics from the rows for the same place, cgroup and privilege levels.
void derive_metrics(StatTable& table);

}  // namespace reperf
