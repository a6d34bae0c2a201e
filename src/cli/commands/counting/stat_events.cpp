#include "cli/commands/counting/stat_events.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "kernel/events/event_groups.h"

namespace reperf {
namespace {

/// Null for the events that belong to no PMU in particular, such as those of software.
const Pmu* hardware_pmu_of(const EventSpec& event, const PmuCatalog& pmus) {
  if (event.kind_of_core != 0) return pmus.of_type(event.kind_of_core);
  if (!event.on_core)
    return event.attr.type >= PERF_TYPE_MAX ? pmus.of_type(event.attr.type) : nullptr;
  const auto core = std::ranges::find_if(pmus.all(), &Pmu::is_core);
  return core != pmus.all().end() ? &*core : nullptr;
}

void keep_events_of_pmus(const std::string& pattern, EventSpecs& events, const PmuCatalog& pmus) {
  const std::vector<const Pmu*> wanted = pmus.matching(pattern);
  EventSpecs kept;
  // If a group's leader is dropped, the next member that is kept leads the group.
  bool has_leader = false;
  bool is_any_wanted = false;
  for (EventSpec& event : events) {
    has_leader = has_leader && event.follows_leader;
    if (const Pmu* pmu = hardware_pmu_of(event, pmus)) {
      if (std::ranges::count(wanted, pmu) == 0) continue;
      is_any_wanted = true;
    }
    event.follows_leader = std::exchange(has_leader, true);
    event.continues_previous = event.continues_previous && has_event_named(kept, event.name);
    kept.push_back(std::move(event));
  }
  if (!is_any_wanted) {
    throw Error(formatted("none of the events is of a PMU '{}'", printable(pattern)),
                "'reperf list pmu' shows the PMUs and their events.");
  }
  events = std::move(kept);
}

/// Gives each box of an uncore PMU a row of its own, named as in perf. A metric needs their sum.
void keep_boxes_apart(EventSpecs& events, const PmuCatalog& pmus) {
  for (EventSpec& event : events) {
    const Pmu* box = event.machine_wide ? pmus.of_type(event.attr.type) : nullptr;
    if (box == nullptr || event.metric_input) continue;
    event.continues_previous = false;
    const size_t slash = event.name.find('/');
    event.name = slash == std::string::npos ? formatted("{} [{}]", event.name, box->name())
                                            : box->name() + event.name.substr(slash);
  }
}

/// One group for each cgroup and PMU, since the kernel lets no group span either.
EventSpecs in_one_group(const EventSpecs& events) {
  EventSpecs grouped;
  for (auto first = events.begin(); first != events.end();) {
    const auto end = std::find_if(
        first, events.end(), [&](const EventSpec& event) { return event.cgroup != first->cgroup; });
    for (EventSpec& event : group_by_pmu({first, end})) grouped.push_back(std::move(event));
    first = end;
  }
  return grouped;
}

}  // namespace

OptionTable EventArrangement::options() {
  return {flag("g,group", "Count all events at the same time, as if they stood in braces",
               as_one_group_),
          text_option("pmu-filter", "PMU", "Of the hardware's events, only those of these PMUs",
                      pmu_filter_),
          flag("no-merge", "A row for each box of an uncore PMU", merges_boxes_, false)};
}

void EventArrangement::apply(EventSpecs& events, const PmuCatalog& pmus) const {
  if (pmu_filter_) keep_events_of_pmus(*pmu_filter_, events, pmus);
  if (!merges_boxes_) keep_boxes_apart(events, pmus);
  if (as_one_group_) events = in_one_group(events);
}

}  // namespace reperf
