#include "reading/session/sample_switch.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

/// The name may lack the event's terms and modifiers.
std::optional<EventIndex> find_switching_event(const std::optional<std::string>& name,
                                               const EventList& events) {
  if (!name) return std::nullopt;
  std::vector<std::string_view> names;
  std::vector<EventIndex> longer;
  for (const RecordedEvent& event : events) {
    if (event.name == *name) return event.index;
    if (event.name.starts_with(*name + ':') || event.name.starts_with(*name + '/'))
      longer.push_back(event.index);
    if (!event.attr.is_dummy()) names.push_back(event.name);
  }
  if (longer.size() == 1) return longer[0];
  constexpr size_t kMostListed = 8;
  if (names.size() > kMostListed) {
    // A trace has many of its own, and those come first.
    names.erase(names.begin(), names.end() - kMostListed);
    names.emplace_back("...");
  }
  throw Error(formatted("'{}' cannot switch, since it is not one of the events", printable(*name)),
              formatted("Take it too, with -e, or name one of {}.", printable(join(names, ", "))));
}

}  // namespace

SampleSwitch::SampleSwitch(const SwitchOptions& options, const EventList& events)
    : on_(find_switching_event(options.on, events)),
      off_(find_switching_event(options.off, events)),
      shows_flips_(options.shows_flips) {}

void SampleSwitch::advance(RecordTime horizon) {
  std::ranges::sort(queued_);
  auto next = queued_.begin();
  for (; next != queued_.end() && next->first < horizon; ++next) {
    const bool is_on = states_.latest() != nullptr ? *states_.latest() : !on_;
    if (next->second == (is_on ? off_ : on_)) states_.set(next->first, !is_on);
  }
  queued_.erase(queued_.begin(), next);
}

bool SampleSwitch::shows(RecordTime sample) const {
  Interval valid;
  const bool* is_on = states_.at(sample, valid);
  if (is_on == nullptr) return !on_;
  return valid.from == sample ? shows_flips_ : *is_on;
}

bool SampleSwitch::flips_between(Timestamp from, Timestamp until) const {
  Interval valid;
  return states_.at({until}, valid) != nullptr && valid.from.time > from;
}

std::string SampleSwitch::problem(const EventList& events) const {
  if (!on_ || states_.latest() != nullptr) return "";
  return formatted("Nothing is shown, since '{}' has no sample. Give --switch-on another event.",
                   printable(events[*on_].name));
}

}  // namespace reperf
