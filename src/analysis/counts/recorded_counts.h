#pragma once

#include <functional>

#include "format/counts.h"
#include "format/records/stat_records.h"
#include "reading/session/session.h"

namespace reperf {

/// Replays a file written by `stat record`: calls `deliver` for each round, as a live run would.
/// Every snapshot has the same cells.
void replay_counts(Session& session,
                   const std::function<void(const CountSnapshot&, const StatConfig&)>& deliver);

}  // namespace reperf
