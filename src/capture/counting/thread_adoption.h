#pragma once

#include "capture/run/target.h"
#include "kernel/opening/grid_opening.h"

namespace reperf {

/// Opens a grid of inherited events as `open_grid` does, so that each thread of a running target is
/// counted exactly once, also one that is born meanwhile.
DroppedEvents open_grid_and_adopt(EventGrid& grid, const Target& target, const OpenOptions& options,
                                  unsigned jobs);

}  // namespace reperf
