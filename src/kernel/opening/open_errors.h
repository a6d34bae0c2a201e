#pragma once

#include "kernel/events/pmu.h"
#include "kernel/opening/event_grid.h"

namespace reperf {

/// "this virtual machine has no hardware counters (PMU)", with the remedy.
Error missing_pmu();

/// Why a cell could not be opened, in the user's terms, and what to do about it.
Error explain_open_failure(const EventGrid& grid, Cell cell, int error, const PmuCatalog& pmus);

}  // namespace reperf
