#include "format/files/features/branch_counters.h"

#include "format/files/features/machine_layout.h"

namespace reperf {
namespace {

/// Of all cores so far; a damaged or piped recording may not say.
constexpr unsigned kUsualCounterWidth = 2;
constexpr unsigned kWidestCounter = 8;

unsigned branch_counter_width(const Features& features) {
  const u32 width = recorded_capability(features, "branch_counter_width");
  return width > 0 && width <= kWidestCounter ? width : kUsualCounterWidth;
}

}  // namespace

BranchCounters::BranchCounters(const Recording& recording, const RecordedEvent& event)
    : width_(branch_counter_width(recording.features)) {
  for (const EventSpan& group : event_groups(recording)) {
    if (raw(event.index) - raw(group.first) >= group.count) continue;
    for (u32 member = 0; member < group.count && (names_.size() + 1) * width_ <= 64; ++member) {
      const RecordedEvent& counted = recording.events[EventIndex{raw(group.first) + member}];
      if ((counted.attr.branch_sample_type & kBranchCounters) != 0) names_.push_back(counted.name);
    }
  }
}

}  // namespace reperf
