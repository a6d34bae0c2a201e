#include "reperf/counting.h"
#include "api/owner_process.h"
#include "api/scope.h"
#include "base/formatted.h"
#include "base/parallel.h"
#include "base/text.h"
#include "capture/counting/counters.h"
#include "capture/probes/named_probes.h"
#include "kernel/events/event_parser.h"

namespace reperf {
struct CounterSet::State {
  State(const EventSpecs& events, std::shared_ptr<ProbeSource> own_probes, const Scope& scope)
      : probes(std::move(own_probes)),
        counters(events, target_of(scope), Pid::none, {.jobs = available_cpus()}) {
    for (const EventSpec& event : events) names.push_back(event.name);
  }

  OwnerProcess owner;
  /// They can be removed only after their counters have closed.
  std::shared_ptr<ProbeSource> probes;
  Counters counters;
  /// A fallback may change an event's name, but its user knows it by the first.
  std::vector<std::string> names;
};

CounterSet::CounterSet(std::string_view events, const Scope& scope) {
  const EventSources sources = sources_with_probes();
  const EventSpecs specs = parse_events(events, sources);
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
  std::vector<Count> counts;
  for (const CellCount& cell : state_->counters.read().cells) {
    const CounterValue& read = cell.count;
    Count& count = counts.emplace_back(
        Count{state_->names[cell.event], raw(cell.cpu), raw(cell.task.tid), read.value});
    if (read.running >= read.enabled) continue;
    count.running_share = static_cast<double>(read.running) / static_cast<double>(read.enabled);
    if (read.running > 0)
      count.value = static_cast<u64>(static_cast<double>(read.value) / count.running_share);
  }
  return counts;
}

std::uint64_t CounterSet::operator[](std::string_view event) const {
  const std::vector<std::string>& names = state_->names;
  if (std::find(names.begin(), names.end(), event) == names.end())
    throw Error(formatted("'{}' is not being counted", printable(event)),
                formatted("The events are {}.", join(names, ", ")));
  u64 sum = 0;
  for (const Count& count : read()) sum += count.event == event ? count.value : 0;
  return sum;
}

}  // namespace reperf
