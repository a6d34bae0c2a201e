#pragma once

#include "reading/session/session.h"

namespace reperf {

/// A visit for a reader that keeps one state. Workers gather the runs side by side, and `take` gets
/// them in order, one at a time.
inline OrderedVisit serial_visit(const Session& session,
                                 std::function<void(std::span<const TimedRecord>)> take) {
  // The records last until their run is finished.
  const auto runs = std::make_shared<std::vector<std::span<const TimedRecord>>>(session.jobs());
  return {
      .prepare = [] {},
      .visit = [runs](std::span<const TimedRecord> run, unsigned worker) { (*runs)[worker] = run; },
      .finish = [runs, take = std::move(take)](unsigned worker) { take((*runs)[worker]); }};
}

}  // namespace reperf
