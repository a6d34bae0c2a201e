#include "kernel/events/event_groups.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "kernel/events/core_events.h"

namespace reperf {
namespace {

/// The PMU whose counters it takes, as a number; nothing if it goes with any.
std::optional<u32> home_of(const EventSpec& event) {
  if (event.on_core) return event.kind_of_core;
  return event.machine_wide ? std::optional(event.attr.type) : std::nullopt;
}

std::vector<EventSpecs> groups_in(EventSpecs events) {
  std::vector<EventSpecs> groups;
  for (EventSpec& event : events) {
    if (!event.follows_leader || groups.empty()) groups.emplace_back();
    groups.back().push_back(std::move(event));
  }
  return groups;
}

/// The kernel takes :D and :e from a leader only, so they go to whichever event now leads.
EventSpecs joined_groups(std::vector<EventSpecs> groups) {
  EventSpecs events;
  for (EventSpecs& group : groups) {
    for (const AttrFlag flag : {AttrFlag::pinned, AttrFlag::exclusive}) {
      const bool wanted =
          std::ranges::any_of(group, [&](const EventSpec& event) { return event.attr.has(flag); });
      for (EventSpec& event : group) event.attr.set(flag, wanted && &event == group.data());
    }
    for (EventSpec& event : group) {
      event.follows_leader = &event != group.data();
      events.push_back(std::move(event));
    }
  }
  return events;
}

/// Whether the event is in a group only because the hardware wants it there, and takes no samples.
bool only_leads(const EventSpec& event) {
  return event.role == EventRole::slots || event.role == EventRole::loads_aux;
}

bool has_role(const EventSpecs& group, EventRole role) {
  return std::ranges::count(group, role, &EventSpec::role) > 0;
}

/// An event to lead `member`, counted under the same conditions.
EventSpec make_leader(EventSpec member, EventRole role) {
  const bool is_slots = role == EventRole::slots;
  const std::string_view name = is_slots ? "slots" : "mem-loads-aux";
  // Only the cores that Intel calls cpu_core have these.
  member.name = member.kind_of_core != 0 ? formatted("cpu_core/{}/", name) : std::string(name);
  if (member.attr.has(AttrFlag::exclude_kernel) != member.attr.has(AttrFlag::exclude_user)) {
    member.name += formatted("{}{}", member.kind_of_core != 0 ? "" : ":",
                             member.attr.has(AttrFlag::exclude_kernel) ? 'u' : 'k');
  }
  member.written = name;
  member.role = role;
  member.attr.config = is_slots ? kSlotsConfig : kLoadsAuxConfig;
  member.attr.config1 = 0;
  member.attr.precise_ip = 0;
  member.highest_precision = false;
  member.scale = 1;
  member.unit.clear();
  member.metric_input.reset();
  return member;
}

/// Moves the first event with that role to the front, or else makes one to lead `member`.
void lead_with(EventSpecs& group, EventRole role, EventRole member) {
  const auto leader = std::ranges::find(group, role, &EventSpec::role);
  if (leader != group.end()) {
    std::rotate(group.begin(), leader, leader + 1);
  } else {
    group.insert(group.begin(),
                 make_leader(*std::ranges::find(group, member, &EventSpec::role), role));
  }
  // What is left of a weak group that is broken up must be in one piece.
  if (group.back().weak_group) {
    std::stable_partition(group.begin() + 1, group.end(),
                          [&](const EventSpec& event) { return event.role == member; });
  }
}

/// One register holds all the fractions, so a group has each once, and under one set of modifiers.
bool may_join(const EventSpecs& group, const EventSpec& event) {
  return std::ranges::any_of(group, is_top_down) &&
         std::ranges::all_of(group, [&](const EventSpec& member) {
           return !is_top_down(member) ||
                  (member.attr.config != event.attr.config && member.cgroup == event.cgroup &&
                   member.attr.flags == event.attr.flags);
         });
}

}  // namespace

bool is_top_down(const EventSpec& event) {
  return event.role == EventRole::slots || event.role == EventRole::top_down;
}

EventSpecs group_by_pmu(const EventSpecs& members) {
  if (members.empty()) return {};
  std::vector<std::optional<u32>> homes;
  for (const EventSpec& member : members) {
    if (home_of(member) && std::ranges::count(homes, home_of(member)) == 0)
      homes.push_back(home_of(member));
  }
  if (homes.empty()) homes.emplace_back();
  const bool has_core = std::ranges::any_of(members, &EventSpec::on_core);
  std::vector<EventSpecs> groups;
  for (const std::optional<u32> home : homes) {
    const EventSpec& own = *std::ranges::find(members, home, home_of);
    const bool is_first = groups.empty();
    EventSpecs& group = groups.emplace_back();
    for (const EventSpec& member : members) {
      const bool joins = has_core && member.tool == ToolEvent::none ? own.on_core : is_first;
      if (home_of(member) ? home_of(member) != home : !joins) continue;
      EventSpec& event = group.emplace_back(member);
      // Members can only be where their leader is.
      if (!event.cpus) event.cpus = own.cpus;
      event.kind_of_core = own.kind_of_core;
    }
  }
  return joined_groups(std::move(groups));
}

EventSpecs group_under_slots(EventSpecs events) {
  if (!has_role(events, EventRole::top_down)) return events;
  std::vector<EventSpecs> groups;
  for (EventSpecs& group : groups_in(std::move(events))) {
    const bool is_loose = group.size() == 1 && is_top_down(group[0]) && !group[0].metric_input;
    const auto host = std::ranges::find_if(
        groups, [&](const EventSpecs& other) { return is_loose && may_join(other, group[0]); });
    if (host != groups.end()) {
      host->push_back(std::move(group[0]));
    } else {
      groups.push_back(std::move(group));
    }
  }
  for (EventSpecs& group : groups) {
    if (has_role(group, EventRole::top_down))
      lead_with(group, EventRole::slots, EventRole::top_down);
  }
  return joined_groups(std::move(groups));
}

EventSpecs group_behind_loads_aux(EventSpecs events) {
  if (!has_role(events, EventRole::loads)) return events;
  std::vector<EventSpecs> groups = groups_in(std::move(events));
  for (EventSpecs& group : groups) {
    if (!has_role(group, EventRole::loads)) continue;
    // `slots` insists on leading, and the other need only be in the group.
    EventSpecs first;
    if (group[0].role == EventRole::slots) {
      first.push_back(std::move(group[0]));
      group.erase(group.begin());
    }
    lead_with(group, EventRole::loads_aux, EventRole::loads);
    group.insert(group.begin(), first.begin(), first.end());
  }
  return joined_groups(std::move(groups));
}

bool needs_its_leader(const EventSpecs& events, size_t event) {
  if (!events[event].follows_leader) return false;
  return events[event].role == EventRole::top_down ||
         (events[event].role == EventRole::loads && events[event - 1].role == EventRole::loads_aux);
}

size_t sampling_member(const EventSpecs& events, GroupRange group) {
  for (size_t member = group.leader; member < group.end; ++member) {
    if (!only_leads(events[member]) && events[member].role != EventRole::top_down) return member;
  }
  if (group.end - group.leader == 1) return group.leader;
  const std::string name = printable(events[group.end - 1].written);
  throw Error(
      formatted("'{}' cannot take samples, but can be read in those of another event", name),
      formatted("Write -e '{{cycles,{}}}:S', or count it with 'reperf stat'.", name));
}

}  // namespace reperf
