#include "analysis/profile/core_kinds.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "format/event_twins.h"

namespace reperf {
namespace {

/// Pipes and arm64 recordings have no list of the kinds.
bool is_kind_of_core(std::string_view pmu, const Recording& recording) {
  return is_named_like_core_kind(pmu) ||
         std::ranges::any_of(recording.features.hybrid_cpus,
                             [&](const auto& kind) { return kind.first == pmu; });
}

/// An event's number means something else on each kind of core.
bool is_raw_encoding(std::string_view term) {
  if (term.starts_with("r0x")) return true;
  return term.find('=') != std::string_view::npos ||
         (term.starts_with('r') &&
          term.find_first_not_of("0123456789abcdefABCDEF", 1) == std::string_view::npos);
}

std::vector<EventOfKind> events_of_kinds(const Profile& profile, const Recording& recording) {
  std::vector<EventOfKind> events(profile.events.size());
  for (const EventSpan& group : profile.groups) {
    const u32 first = raw(group.first);
    std::string group_kind;
    for (u32 index = first; index < first + group.count; ++index) {
      const std::string& name = profile.events[index].name;
      if (const auto pmu = pmu_in_name(name); is_kind_of_core(pmu, recording))
        events[index] = {name_without_pmu(name), group_kind = pmu};
    }
    // A software event in such a group counts only on the group's kind of core.
    for (u32 index = first; index < first + group.count && !group_kind.empty(); ++index) {
      if (events[index].kind.empty()) events[index] = {profile.events[index].name, group_kind};
    }
  }
  return events;
}

}  // namespace

bool is_named_like_core_kind(std::string_view pmu) {
  return pmu.starts_with("cpu_") || pmu.starts_with("armv") || pmu.starts_with("apple_");
}

std::string name_without_pmu(std::string_view name) {
  const size_t open = name.find('/');
  const size_t close = name.rfind('/');
  const std::string_view terms = name.substr(open + 1, close - open - 1);
  const std::string_view modifiers = name.substr(close + 1);
  const std::string_view event = terms.substr(0, terms.find(','));
  if (is_raw_encoding(event)) return "";
  if (event != terms)
    return formatted("{}/{}/{}", event, terms.substr(event.size() + 1), modifiers);
  return formatted("{}{}{}", event, modifiers.empty() ? "" : ":", modifiers);
}

std::string_view pmu_in_name(std::string_view event_name) {
  const size_t open = event_name.find('/');
  return open != event_name.rfind('/') ? event_name.substr(0, open) : "";
}

void merge_core_kinds(Profile& profile, const Recording& recording) {
  const std::vector<EventOfKind> of_kinds = events_of_kinds(profile, recording);
  const std::vector<size_t> twins = first_twins(of_kinds);

  std::vector<ProfileEvent> events;
  std::vector<EventSpan> groups;
  std::vector<EventIndex> merged(twins.size());
  for (const EventSpan& group : profile.groups) {
    EventSpan rest{EventIndex{static_cast<u32>(events.size())}, 0, group.group_name};
    for (u32 index = raw(group.first); index < raw(group.first) + group.count; ++index) {
      if (twins[index] == index) {
        merged[index] = EventIndex{raw(rest.first) + rest.count++};
        events.push_back(profile.events[index]);
        continue;
      }
      merged[index] = merged[twins[index]];
      events[raw(merged[index])].name = of_kinds[index].shared_name;
      events[raw(merged[index])].total += profile.events[index].total;
      events[raw(merged[index])].latency += profile.events[index].latency;
    }
    if (rest.count > 0) groups.push_back(std::move(rest));
  }
  if (events.size() == profile.events.size()) return;

  profile.events = std::move(events);
  profile.groups = std::move(groups);
  for (Stack& stack : profile.stacks) stack.origin.event = merged[raw(stack.origin.event)];
  for (Hit& hit : profile.hits) hit.origin.event = merged[raw(hit.origin.event)];
}

}  // namespace reperf
