#pragma once

#include "kernel/opening/event_grid.h"

namespace reperf {

/// Why a cell could not be opened, in the user's terms, and what to do about it.
Error explain_open_failure(const EventGrid& grid, Cell cell, int error);

}  // namespace reperf
