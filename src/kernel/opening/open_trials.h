#pragma once

#include "kernel/opening/event_grid.h"

namespace reperf {

/// Which setting keeps a PMU from opening an event. Drivers differ in the errno that they give for
/// each, so this opens the event again without one setting at a time. Nothing if none is to blame.
std::optional<Error> find_refused_setting(const EventGrid& grid, Cell cell);

Error missing_branches();
Error misfit_in_group();

}  // namespace reperf
