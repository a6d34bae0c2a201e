#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/strings/cpu_list.h"
#include "format/records/events/event_attr.h"

namespace reperf {

/// Quantities that reperf measures itself, with no descriptor.
enum class ToolEvent : u8 { none, duration, user_time, system_time };

/// The most that the kernel copies of a stack.
constexpr u32 kLargestStackCopy = 65528;

enum class CallGraph : u8 {
  none,
  /// Stack copies that the recorder unwinds, or frame pointers where those would cost too much.
  automatic,
  frame_pointers,
  dwarf,
  branch_records
};

/// The events that Intel's cores accept only in certain groups.
enum class EventRole : u8 { none, slots, top_down, loads_aux, loads };

/// The config of topdown-retiring. Those of Intel's other topdown-* events follow in steps of
/// 0x100.
constexpr u64 kFirstTopDownConfig = 0x8000;

/// Settings from an event's own terms, which beat the command's options.
struct EventTerms {
  std::optional<u64> period;
  std::optional<u64> frequency;
  std::optional<CallGraph> call_graph;
  std::optional<u32> stack_size;
  std::optional<bool> time;
  std::optional<bool> inherit;
  std::optional<u16> max_stack;
  /// The term percore: where `stat` has a row for each CPU, it sums those of a core.
  bool per_core = false;
};

/// An event to open, and what the user said about it.
struct EventSpec {
  std::string name;
  EventAttr attr;
  /// As the user wrote it: "cycles", where the name is "cpu_atom/cycles/" or "cycles:u".
  std::string written;
  ToolEvent tool = ToolEvent::none;
  EventTerms terms;

  /// It takes one of a core's counters.
  bool on_core = false;
  /// On a machine with several kinds of core, the PMU type of the one that it counts on; else 0.
  u32 kind_of_core = 0;
  /// For a generic event that the kernel takes only as a raw config of `kind_of_core`.
  std::optional<u64> native_config;
  EventRole role = EventRole::none;

  /// The CPUs that its PMU serves, if not all.
  std::optional<CpuList> cpus;
  /// Its PMU is an uncore one: it counts for a part of the machine, such as a package, and never
  /// for a task.
  bool machine_wide = false;
  /// It is taken of all tasks, even where the others follow only some. Its descriptors stand in the
  /// grid as those of the first thread.
  bool beyond_target = false;
  /// It is the same event as the one before it, on another instance of a PMU such as uncore_imc_1.
  /// Their counts are added.
  bool continues_previous = false;
  /// A reading is a level, such as the bytes in a cache, and not a total (sysfs's ".snapshot").
  bool gauge = false;
  /// A count multiplied by `scale` is in `unit`.
  double scale = 1;
  std::string unit;

  /// "system:name" for a tracepoint.
  std::string tracepoint;
  std::string filter;
  std::string cgroup;

  /// It belongs to the group of the event before it.
  bool follows_leader = false;
  std::string group_name;
  /// The user named no event, so another may stand in for this one.
  bool is_default = false;
  /// A fallback has cleared exclude_guest, to see whether that was in the way.
  bool admits_guests = false;
  /// The W, P and S modifiers.
  bool weak_group = false;
  bool highest_precision = false;
  bool sample_reads = false;
  /// Whether the user gave any of the modifiers u, k and h; and G or H. Fallbacks keep such
  /// choices.
  bool levels_chosen = false;
  bool guests_chosen = false;

  /// The number by which metrics refer to it, if it is counted for them.
  std::optional<u32> metric_input;
};

using EventSpecs = std::vector<EventSpec>;

inline bool is_named(const EventSpec& event, std::string_view name) {
  return event.name == name || (event.kind_of_core != 0 && event.written == name);
}

inline bool has_event_named(const EventSpecs& events, std::string_view name) {
  return std::any_of(events.begin(), events.end(),
                     [&](const EventSpec& event) { return is_named(event, name); });
}

/// The attribute for perf_event_open. Files hold `attr`, which tells readers what was meant.
inline EventAttr attr_to_open(const EventSpec& event) {
  EventAttr attr = event.attr;
  if (event.native_config) {
    attr.type = event.kind_of_core;
    attr.config = *event.native_config;
  }
  return attr;
}

/// The group that an event is in, as positions from its leader up to `end`.
struct GroupRange {
  size_t leader;
  size_t end;
};

inline GroupRange group_of(const EventSpecs& events, size_t event) {
  GroupRange group{event, event + 1};
  while (group.leader > 0 && events[group.leader].follows_leader) --group.leader;
  while (group.end < events.size() && events[group.end].follows_leader) ++group.end;
  return group;
}

}  // namespace reperf
