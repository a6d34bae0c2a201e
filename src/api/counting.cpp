#include "reperf/counting.h"
#include <cmath>
#include "api/owner_process.h"
#include "api/scope.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/threads/parallel.h"
#include "capture/counting/counters.h"
#include "capture/probes/named_probes.h"
#include "format/event_twins.h"
#include "kernel/events/event_groups.h"
#include "kernel/events/event_parser.h"

namespace reperf {
namespace {

/// For each event, the first of those that came from the same name: there is one for each kind of
/// core, or for each box of an uncore PMU.
std::vector<size_t> find_origins(const EventSpecs& events) {
  std::vector<EventOfKind> of_kinds;
  of_kinds.reserve(events.size());
  for (const EventSpec& event : events) {
    EventOfKind& own = of_kinds.emplace_back();
    own.shared_name = event.written;
    own.kind = std::to_string(event.machine_wide ? event.attr.type : event.kind_of_core);
  }
  return first_twins(of_kinds);
}

/// The readings that make up one Count.
struct Readings {
  const CellCount* first = nullptr;
  CounterValue sum;
  /// Events are switched one after the other, so the rest were enabled for a moment longer.
  u64 shortest_enabled = ~u64{0};
  size_t parts = 0;

  void add(const CellCount& cell) {
    if (parts++ == 0) first = &cell;
    sum.value += cell.count.value;
    sum.enabled += cell.count.enabled;
    sum.running += cell.count.running;
    shortest_enabled = std::min(shortest_enabled, cell.count.enabled);
  }

  [[nodiscard]] Count total(const EventSpec& event) const {
    Count count{event.written, raw(first->cpu), raw(first->task.tid), sum.value};
    // A thread's event is enabled on every kind of core, but runs on one at a time. For one kind
    // alone, the time on the others cannot be told from waiting for a counter, and is far likelier.
    const bool by_kinds = event.kind_of_core != 0 && first->cpu == Cpu::any;
    const u64 enabled = by_kinds ? shortest_enabled : sum.enabled;
    if (sum.running >= enabled) return count;
    count.running_share = static_cast<double>(sum.running) / static_cast<double>(enabled);
    if (sum.running > 0 && (!by_kinds || parts > 1))
      count.value = std::llround(static_cast<double>(sum.value) / count.running_share);
    return count;
  }
};

}  // namespace

struct CounterSet::State {
  State(EventSpecs specs, std::shared_ptr<ProbeSource> own_probes, const Scope& scope)
      : events(std::move(specs)),
        origins(find_origins(events)),
        probes(std::move(own_probes)),
        counters(events, target_of(scope), Pid::none, {.jobs = available_cpus()}) {}

  /// The counts of the events that `selected` accepts, in the order of their cells.
  template <class Selection>
  std::vector<Count> read(Selection selected) {
    std::vector<Readings> readings;
    std::map<std::tuple<size_t, Cpu, Tid>, size_t> positions;
    for (const CellCount& cell : counters.read().cells) {
      if (!selected(events[cell.event])) continue;
      const auto [entry, is_new] =
          positions.try_emplace({origins[cell.event], cell.cpu, cell.task.tid}, readings.size());
      (is_new ? readings.emplace_back() : readings[entry->second]).add(cell);
    }
    std::vector<Count> counts;
    counts.reserve(readings.size());
    for (const Readings& each : readings) counts.push_back(each.total(events[each.first->event]));
    return counts;
  }

  /// As the user named them. A fallback may rename the copies in `counters`.
  EventSpecs events;
  std::vector<size_t> origins;
  OwnerProcess owner;
  /// Declared before `counters`, since a probe can be removed only after its counters have closed.
  std::shared_ptr<ProbeSource> probes;
  Counters counters;
};

CounterSet::CounterSet(std::string_view events, const Scope& scope) {
  const EventSources sources = sources_with_probes();
  const EventSpecs specs = group_under_slots(parse_events(events, sources));
  for (const EventSpec& event : specs) {
    if (event.tool != ToolEvent::none)
      throw Error(formatted("'{}' is no event of the kernel's", event.name),
                  "Read a clock instead.");
  }
  state_ = std::make_unique<State>(specs, sources.probes, scope);
  const DroppedEvents& unsupported = state_->counters.counts().unsupported;
  if (unsupported.empty()) return;
  const auto& [index, why] = *unsupported.begin();
  throw Error(formatted("cannot count '{}': {}", specs[index].name, why.what()), why.fix());
}

CounterSet::CounterSet(CounterSet&&) noexcept = default;
CounterSet& CounterSet::operator=(CounterSet&&) noexcept = default;
CounterSet::~CounterSet() = default;

void CounterSet::start() {
  if (state_->owner.is_this_one()) state_->counters.set_enabled(true);
}

void CounterSet::stop() {
  if (state_->owner.is_this_one()) state_->counters.set_enabled(false);
}

std::vector<Count> CounterSet::read() const {
  return state_->read([](const EventSpec&) { return true; });
}

std::uint64_t CounterSet::operator[](std::string_view event) const {
  const EventSpecs& events = state_->events;
  if (!has_event_named(events, event)) {
    std::vector<std::string_view> names;
    for (size_t index = 0; index < events.size(); ++index) {
      if (state_->origins[index] == index) names.emplace_back(events[index].written);
    }
    throw Error(formatted("'{}' is not being counted", printable(event)),
                formatted("The events are {}.", join(names, ", ")));
  }
  const auto is_wanted = [&](const EventSpec& spec) { return is_named(spec, event); };
  u64 sum = 0;
  for (const Count& count : state_->read(is_wanted)) sum += count.value;
  for (const auto& [index, why] : state_->counters.counts().starved) {
    if (is_wanted(events[index]))
      throw Error(formatted("'{}' was never counted: {}", printable(event), why.what()), why.fix());
  }
  return sum;
}

}  // namespace reperf
