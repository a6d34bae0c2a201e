#pragma once

#include "analysis/session.h"
#include "capture/counting.h"
#include "format/stat_records.h"

namespace reperf {

/// Replays a file written by `stat record`: calls `deliver` for each round, as a live run would.
/// Every snapshot has the same cells.
void replay_counts(Session& session,
                   const std::function<void(const CountSnapshot&, const StatConfig&)>& deliver);

}  // namespace reperf
