#pragma once

#include <functional>

#include "reading/session/session.h"

namespace reperf {

/// Finds the samples that break the promise of round markers (PERF_RECORD_FINISHED_ROUND): that
/// nothing will come from before the marker that precedes the last. A reader of a stream has by
/// then passed on later ones. Calls `report(time, passed)` for each, in the order of the file.
void find_late_samples(Session& session,
                       const std::function<void(Timestamp time, Timestamp passed)>& report);

}  // namespace reperf
