#pragma once

#include "format/records/events/id_index.h"
#include "history/task_history.h"
#include "reading/session/repairs/call_stitcher.h"
#include "reading/session/repairs/deferred_chains.h"
#include "reading/session/sample_switch.h"
#include "reading/session/tallies/corruption_log.h"
#include "reading/session/timed_record.h"

namespace reperf {

/// A kernel record's time for the purpose of ordering.
inline Timestamp ordering_time(const EventList& events, Timestamp stamped) {
  return events.timed() && stamped != kEndOfTime.time ? stamped : Timestamp{};
}

/// The tables that the skim fills in, and in which workers look things up.
struct RecordingIndex {
  RecordingIndex(const Recording& recording, SymbolOptions options)
      : history(recording, std::move(options)) {}

  /// Runs `use`, and notes the record as corrupt if that throws Malformed.
  template <class Use>
  void guarded(const TimedRecord& timed, const Record& record, Use use) const {
    try {
      use();
    } catch (const Malformed& error) {
      corruption.report(timed.moment.position, record.type, error.what());
    }
  }

  TaskHistory history;
  DeferredChains deferred_chains;
  GuestOrigins guest_origins;
  /// These two are there only on request, since they must hear of every sample.
  std::optional<SampleSwitch> sample_switch;
  std::optional<CallStitcher> stitcher;
  RecordCounts counts;
  mutable CorruptionLog corruption;
};

}  // namespace reperf
