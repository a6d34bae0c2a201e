#pragma once

#include "analysis/timeline/timeline.h"
#include "reading/samples/sample_filter.h"
#include "reading/session/session.h"

namespace reperf {

/// Whether `add_schedule` can read the recording.
bool has_schedule(const Recording& recording);
/// Whether it turns that event's samples into slices.
bool is_of_schedule(const RecordedEvent& event);

/// A slice for each time that a thread ran, slept or waited for a CPU, if both its ends are known.
void add_schedule(Timeline& timeline, Session& session, const SampleFilter& filter);

}  // namespace reperf
