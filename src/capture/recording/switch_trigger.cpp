#include "capture/recording/switch_trigger.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

EventSpecs as_triggers(EventSpecs events, const Target& target) {
  using enum AttrFlag;
  for (EventSpec& event : events) {
    if (event.tool != ToolEvent::none)
      throw Error(formatted("'{}' never fires", printable(event.name)), "Name a tracepoint.");
    EventAttr& attr = event.attr;
    attr.period = event.terms.frequency.value_or(event.terms.period.value_or(1));
    attr.set(freq, event.terms.frequency.has_value());
    attr.wakeup = 1;
    attr.set(inherit, target.samples_new_tasks());
    // A held command must not fire them.
    for (const AttrFlag flag : {disabled, enable_on_exec})
      attr.set(flag, target.is_command() && !event.follows_leader);
  }
  return events;
}

}  // namespace

SwitchTrigger::SwitchTrigger(EventSpecs events, const Target& target, Pid command,
                             OpenOptions opening, unsigned jobs)
    : grid_(as_triggers(std::move(events), target), target_cpus(target, Topology()),
            grid_threads(target, command), jobs) {
  opening.purpose = Purpose::sampling;
  opening.threads_optional = target.has_optional_threads();
  open_grid(grid_, opening);
  rings_ = RingSet(grid_, 0, grid_.events().size(), {.pages = 1});
}

bool SwitchTrigger::note_poll_results(std::span<const pollfd>& results) {
  std::string hits;
  if (rings_.note_poll_results(results)) rings_.drain_into(hits);
  return !hits.empty();
}

}  // namespace reperf
