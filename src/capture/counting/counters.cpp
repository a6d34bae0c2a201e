#include "capture/counting/counters.h"

#include <unistd.h>

#include <cerrno>
#include <set>

#include "capture/counting/thread_adoption.h"
#include "kernel/events/event_groups.h"
#include "kernel/events/silent_events.h"
#include "kernel/opening/watchdog.h"

namespace reperf {
namespace {

constexpr u64 kReadFormat = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;

bool group_is_machine_wide(const EventSpecs& events, size_t event) {
  const GroupRange group = group_of(events, event);
  return std::any_of(&events[group.leader], events.data() + group.end,
                     [](const EventSpec& member) { return member.machine_wide; });
}

/// Any CPU of a package can stand for it, so the user's list replaces the PMU's. But two of them
/// would count one box twice.
CpuList stand_ins(const CpuList& chosen, const std::optional<CpuList>& representatives,
                  const Topology& topology) {
  std::map<i32, size_t> boxes;
  for (const Cpu cpu : representatives.value_or(CpuList())) ++boxes[topology.place_of(cpu).socket];
  std::set<i32> covered;
  CpuList cpus;
  for (const Cpu cpu : chosen) {
    const i32 socket = topology.place_of(cpu).socket;
    if (boxes[socket] != 1 || covered.insert(socket).second) cpus.push_back(cpu);
  }
  return cpus;
}

bool needs_hardware_counter(const EventSpec& event) {
  const u32 type = event.attr.type;
  return type != PERF_TYPE_SOFTWARE && type != PERF_TYPE_TRACEPOINT && type != PERF_TYPE_BREAKPOINT;
}

/// An event that never waits for a counter, so it runs whenever its thread is on its CPU.
EventSpec make_presence_event(const EventSpec& like) {
  EventSpec event = user_dummy_event();
  event.attr.read_format = kReadFormat;
  event.attr.set(AttrFlag::inherit, like.attr.has(AttrFlag::inherit));
  return event;
}

}  // namespace

std::optional<CounterValue> read_counter(int fd, u64 read_format, size_t group_size,
                                         size_t member) {
  std::array<char, 64> small{};
  std::vector<char> large;
  std::span<char> buffer = small;
  if (const size_t size = CounterValues::size_for(read_format, group_size); size > small.size()) {
    large.resize(size);
    buffer = large;
  }
  // A pinned event that found no counter reads as nothing.
  const ssize_t got = ::read(fd, buffer.data(), buffer.size());
  if (got < 0 && errno == ENOMEM) throw system_error("cannot read a counter", ENOMEM);
  if (got <= 0) return std::nullopt;
  ByteCursor in(buffer.first(got), ByteOrder::native);
  const CounterValues values(in, read_format);
  return member < values.size() ? std::optional(values[member]) : std::nullopt;
}

Counters::Counters(EventSpecs events, const Target& target, Pid command,
                   const CounterOptions& options)
    : sums_gauges_(options.sums_gauges) {
  events = group_under_slots(std::move(events));
  const Topology topology;
  std::vector<size_t> on_target;
  std::vector<size_t> machine_wide;
  std::set<Cpu> machine_cpus;
  for (size_t index = 0; index < events.size(); ++index) {
    EventSpec& event = events[index];
    const bool whole_machine = group_is_machine_wide(events, index);
    const bool on_tasks = !whole_machine && !target.is_cpu_wide();
    event.attr.read_format = kReadFormat;
    event.attr.set(AttrFlag::inherit,
                   on_tasks && event.terms.inherit.value_or(target.inherit.value_or(true)));
    event.attr.set(AttrFlag::enable_on_exec, on_tasks && options.enable_on_exec);
    (whole_machine ? machine_wide : on_target).push_back(index);
    if (!whole_machine) continue;
    if (target.cpus || !event.cpus)
      event.cpus = stand_ins(target_cpus(target, topology), event.cpus, topology);
    machine_cpus.insert(event.cpus->begin(), event.cpus->end());
  }
  counts_.events = std::move(events);
  const bool per_cpu = target.is_cpu_wide() || target.cpus;
  add_part(on_target, per_cpu ? target_cpus(target, topology) : CpuList{Cpu::any},
           grid_threads(target, command), target, options);
  add_part(machine_wide, {machine_cpus.begin(), machine_cpus.end()}, {Task{}}, target, options);
}

void Counters::add_part(const std::vector<size_t>& events, CpuList cpus,
                        const std::vector<Task>& threads, const Target& target,
                        const CounterOptions& options) {
  if (events.empty() || cpus.empty()) return;
  EventSpecs specs;
  for (const size_t index : events) specs.push_back(counts_.events[index]);
  const bool confined = cpus[0] != Cpu::any && threads[0].tid != Tid::none;
  if (confined && std::any_of(specs.begin(), specs.end(), needs_hardware_counter))
    specs.push_back(make_presence_event(specs[0]));
  Part& part = parts_.emplace_back(
      Part{EventGrid(std::move(specs), std::move(cpus), threads, options.jobs), events});
  part.confined = confined;
  if (!options.moves_to_cpus) part.grid.stay_on_cpus();
  const EventGrid& grid = part.grid;
  const bool may_gain_threads = (!target.pids.empty() || target.has_optional_threads()) &&
                                std::ranges::any_of(grid.events(), [](const EventSpec& event) {
                                  return event.attr.has(AttrFlag::inherit);
                                });
  const DroppedEvents dropped =
      may_gain_threads ? open_grid_and_adopt(part.grid, target, options.opening, options.jobs)
                       : open_grid(part.grid, options.opening);
  for (const auto& [index, why] : dropped) {
    if (index < events.size()) counts_.unsupported.emplace(events[index], why);
  }
  for (size_t index = 0; index < events.size(); ++index) {
    counts_.events[events[index]] = grid.events()[index];
    if (const auto why = why_event_cannot_fire(grid.events()[index]))
      counts_.unsupported.emplace(events[index], *why);
  }

  for (const size_t leader : groups_starved_by_watchdog(grid, options.opening.opener)) {
    for (size_t member = leader; member < group_of(grid.events(), leader).end; ++member)
      crowded_.push_back(events[member]);
  }

  part.entries.resize(grid.size());
  for (size_t at = 0; at < grid.size(); ++at) {
    const Cell cell = grid.cell(at);
    if (cell.event == events.size()) continue;
    if (grid.fd(at) < 0 && (!dropped.contains(cell.event) || grid.has_lost_thread(cell.thread)))
      continue;
    part.entries[at] = counts_.cells.size();
    counts_.cells.push_back(
        {events[cell.event], grid.cpus()[cell.cpu], grid.threads()[cell.thread]});
  }
}

bool Counters::set_enabled(bool enabled, std::string_view name) {
  for (const Part& part : parts_)
    part.grid.set_enabled(
        enabled, [&](const EventSpec& event) { return name.empty() || is_named(event, name); });
  return name.empty() || has_event_named(counts_.events, name);
}

void Counters::start() {
  for (const Part& part : parts_) {
    part.grid.set_enabled(
        true, [](const EventSpec& event) { return !event.attr.has(AttrFlag::enable_on_exec); });
  }
}

const Counts& Counters::read() {
  for (const Part& part : parts_) {
    part.grid.for_each_range([&](size_t first, size_t end) { read_cells(part, first, end); });
  }
  note_starved_events();
  return counts_;
}

void Counters::note_starved_events() {
  if (crowded_.empty()) return;
  std::vector<CounterValue> totals(counts_.events.size());
  for (const CellCount& cell : counts_.cells) {
    totals[cell.event].enabled += cell.count.enabled;
    totals[cell.event].running += cell.count.running;
  }
  counts_.starved.clear();
  for (const size_t event : crowded_) {
    if (totals[event].enabled > 0 && totals[event].running == 0)
      counts_.starved.emplace(event, watchdog_obstacle());
  }
}

const Counts& Counters::read_with_switches(u64 switches) {
  std::set<size_t> replaced;
  for (const auto& [index, why] : counts_.unsupported) {
    const EventSpec& event = counts_.events[index];
    if (event.attr.is(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES) &&
        event.attr.has(AttrFlag::exclude_kernel) && event.attr.has(AttrFlag::inherit) &&
        !event.levels_chosen)
      replaced.insert(index);
  }
  for (const size_t event : replaced) counts_.unsupported.erase(event);
  read();
  for (CellCount& cell : counts_.cells) {
    if (replaced.contains(cell.event)) cell.count.value = switches;
  }
  return counts_;
}

void Counters::read_cells(const Part& part, size_t first, size_t end) {
  const EventGrid& grid = part.grid;
  u64 present_nanos = 0;
  // Backwards, so that a presence event is read before the events beside it.
  for (size_t at = end; at-- > first;) {
    auto count = grid.fd(at) >= 0 ? read_counter(grid.fd(at), kReadFormat) : std::nullopt;
    const size_t event = grid.cell(at).event;
    if (event == part.events.size()) {
      present_nanos = count ? count->running : 0;
    } else if (count && !counts_.unsupported.contains(part.events[event])) {
      // The kernel calls an event enabled while its thread runs on other CPUs too. Scaling by that
      // would credit this CPU with their share.
      if (part.confined)
        count->enabled = std::max(count->running,
                                  needs_hardware_counter(grid.events()[event]) ? present_nanos : 0);
      CounterValue& kept = counts_.cells[part.entries[at]].count;
      if (sums_gauges_ && grid.events()[event].gauge) count->value += kept.value;
      kept = *count;
    }
  }
}

}  // namespace reperf
