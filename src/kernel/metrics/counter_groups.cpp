#include "kernel/metrics/counter_groups.h"

#include <cerrno>

#include "kernel/events/event_groups.h"
#include "kernel/opening/watchdog.h"

namespace reperf {
namespace {

/// Each try costs a system call for each member, and older groups are mostly full.
constexpr size_t kGroupsToTry = 3;

const EventSpec* find_alike(const EventSpecs& events, const EventSpec& wanted) {
  const auto found = std::find_if(events.begin(), events.end(), [&](const EventSpec& event) {
    return event.attr == wanted.attr;
  });
  return found != events.end() ? &*found : nullptr;
}

/// Opens an event for this thread, as any user may. Gives a descriptor, or an errno negated.
int open_for_trial(EventAttr attr, int leader) {
  attr.flags = 0;
  attr.precise_ip = 0;
  attr.set(AttrFlag::exclude_kernel);
  attr.set(AttrFlag::exclude_hv);
  attr.set(AttrFlag::disabled, leader < 0);
  return open_on_own_thread(attr, leader);
}

}  // namespace

bool is_countable(const EventSpec& event) {
  if (event.attr.type != PERF_TYPE_HW_CACHE) return true;
  const int result = open_for_trial(attr_to_open(event), -1);
  return UniqueFd(result) || (result != -ENOENT && result != -EINVAL);
}

EventSpecs CounterGroups::joined(EventSpecs members, const EventSpecs& more) const {
  for (const EventSpec& event : more) {
    if (slots_ && is_top_down(event) && (members.empty() || members[0].role != EventRole::slots))
      members.insert(members.begin(), event.role == EventRole::slots ? event : *slots_);
    if (find_alike(members, event) == nullptr) members.push_back(event);
  }
  return members;
}

bool CounterGroups::fits(const EventSpecs& members) const {
  if (members.size() < 2) return true;
  std::vector<EventAttr> attrs(members.size());
  std::transform(members.begin(), members.end(), attrs.begin(), attr_to_open);
  // The kernel checks a group against an empty PMU, so one that needs the watchdog's counter would
  // open and never run.
  if (has_watchdog_) attrs.push_back(watchdog_stand_in(members[0]));
  std::vector<UniqueFd> opened;
  for (const EventAttr& attr : attrs) {
    const int result = open_for_trial(attr, opened.empty() ? -1 : opened[0].get());
    // Any other failure is reported when the events are opened in earnest.
    if (result == -EINVAL || result == -ENOSPC || result == -E2BIG) return false;
    if (result >= 0) opened.emplace_back(result);
  }
  return true;
}

std::vector<EventSpecs> CounterGroups::split_up(const EventSpecs& wanted, bool together) const {
  std::vector<EventSpecs> parts(1);
  for (const EventSpec& event : wanted) {
    if (is_top_down(event)) parts[0] = joined(parts[0], {event});
  }
  for (const EventSpec& event : wanted) {
    if (is_top_down(event)) continue;
    const auto part = std::find_if(parts.begin(), parts.end(), [&](const EventSpecs& each) {
      return find_alike(each, event) != nullptr || (together && fits(joined(each, {event})));
    });
    EventSpecs& chosen = part != parts.end() ? *part : parts.emplace_back();
    chosen = joined(chosen, {event});
  }
  std::erase_if(parts, [](const EventSpecs& part) { return part.empty(); });
  return parts;
}

const CounterGroups::Group& CounterGroups::group_for(const EventSpecs& part, bool takes_more) {
  const auto numbered = [&](Group& group) -> Group& {
    for (EventSpec& member : group.members) {
      if (!member.metric_input) member.metric_input = next_input_++;
    }
    return group;
  };
  for (const Group& group : groups_) {
    if (shares_ && std::ranges::all_of(part, [&](const EventSpec& event) {
          return find_alike(group.members, event) != nullptr;
        }))
      return group;
  }
  const size_t tries = shares_ && takes_more ? std::min(groups_.size(), kGroupsToTry) : 0;
  for (Group& group : std::span(groups_).last(tries)) {
    EventSpecs members = joined(group.members, part);
    if (!group.takes_more || !fits(members)) continue;
    group.members = std::move(members);
    return numbered(group);
  }
  return numbered(groups_.emplace_back(Group{part, takes_more}));
}

std::vector<u32> CounterGroups::place(const EventSpecs& wanted, bool together) {
  const EventSpecs whole = joined({}, wanted);
  std::vector<u32> inputs(wanted.size());
  for (const EventSpecs& part :
       together&& fits(whole) ? std::vector<EventSpecs>(1, whole) : split_up(wanted, together)) {
    const Group& group = group_for(part, together);
    for (size_t index = 0; index < wanted.size(); ++index) {
      if (const EventSpec* member = find_alike(group.members, wanted[index]))
        inputs[index] = member->metric_input.value_or(0);
    }
  }
  return inputs;
}

void CounterGroups::append_to(EventSpecs& events) const {
  for (const Group& group : groups_) {
    for (const EventSpec& member : group.members) {
      EventSpec& event = events.emplace_back(member);
      event.follows_leader = &member != group.members.data();
      event.weak_group = group.members.size() > 1;
    }
  }
}

}  // namespace reperf
