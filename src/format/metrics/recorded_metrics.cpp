#include "format/metrics/recorded_metrics.h"

#include <set>

#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "format/metrics/builtin_metrics.h"
#include "format/records/events/event_names.h"

namespace reperf {
namespace {

/// An event's name, without the differences between its spellings.
struct EventIdentity {
  std::string event;
  /// Set for one kind of core on a hybrid machine.
  std::string pmu;
  /// Those of the modifiers u, k and h that it has.
  std::string levels;

  bool operator==(const EventIdentity&) const = default;
};

EventIdentity identify_event(std::string_view name, const BuiltinEvents& known) {
  EventIdentity identity;
  std::string modifiers;
  if (name.find('/') != std::string_view::npos) {
    const std::string_view head = take_until(name, '/');
    const std::string_view terms = take_until(name, '/');
    modifiers = name;
    const bool is_core = head == "cpu" || head.starts_with("cpu_") || head.starts_with("arm");
    if (is_core && head != "cpu") identity.pmu = head;
    name = is_core ? terms : head;
    if (!is_core && find_generic_event(head) == nullptr) identity.event = formatted("/{}/", terms);
  }
  if (const size_t colon = name.rfind(':');
      colon != std::string_view::npos &&
      name.find_first_not_of("ukhGHIpPSDWe", colon + 1) == std::string_view::npos) {
    modifiers += name.substr(colon + 1);
    name = name.substr(0, colon);
  }
  for (const char level : {'u', 'k', 'h'}) {
    if (modifiers.find(level) != std::string::npos) identity.levels += level;
  }
  if (const GenericEvent* generic = find_generic_event(name)) name = generic->name;
  const auto code = name.starts_with('r') ? parse_integer<u64>(name.substr(1), 16) : std::nullopt;
  for (const BuiltinEvent& event : known) {
    if (event.config == code && (event.pmu.empty() || event.pmu == identity.pmu)) name = event.name;
  }
  identity.event.insert(0, lower_case(name));
  return identity;
}

class RecordedEventNames {
 public:
  RecordedEventNames(std::string_view cpu_id, std::span<const std::string> names)
      : cpu_id_(cpu_id), known_(builtin_events(cpu_id)) {
    for (const std::string& name : names) {
      const EventIdentity& event = events_.emplace_back(identify_event(name, known_));
      if (std::ranges::count(levels_, event.levels) == 0) levels_.push_back(event.levels);
      is_hybrid_ = is_hybrid_ || event.pmu.starts_with("cpu_");
    }
  }

  [[nodiscard]] FormulaScope scope() const {
    return {.has_event =
                [this](const std::string& name) {
                  return find_generic_event(name) != nullptr || find_cache_event(name) ||
                         has(name, "");
                },
            .cpu_id = cpu_id_};
  }

  [[nodiscard]] bool has(const std::string& name, std::string_view pmu) const {
    return name == kDurationEvent || std::ranges::any_of(levels_, [&](const std::string& levels) {
             return !positions_of(name, pmu, levels).empty();
           });
  }

  [[nodiscard]] std::optional<BoundFormula> bind(const Formula& formula,
                                                 std::string_view pmu) const {
    for (const std::string& levels : levels_) {
      std::vector<std::vector<u32>> inputs;
      for (const std::string& name : formula.events()) {
        std::vector<u32> positions = positions_of(name, pmu, levels);
        if (positions.empty() && name != kDurationEvent) break;
        inputs.push_back(std::move(positions));
      }
      if (inputs.size() == formula.events().size()) return BoundFormula{formula, std::move(inputs)};
    }
    return std::nullopt;
  }

 private:
  /// The first such event on each PMU. An uncore event's boxes follow each other under one name.
  [[nodiscard]] std::vector<u32> positions_of(const std::string& name, std::string_view pmu,
                                              const std::string& levels) const {
    EventIdentity wanted = identify_event(name, known_);
    if (wanted.levels.empty()) wanted.levels = levels;
    // With its small cores switched off, a hybrid processor has only the PMU "cpu".
    if (wanted.pmu.empty() && (is_hybrid_ || pmu != "cpu_core")) wanted.pmu = pmu;
    const bool may_have_boxes = wanted.event.starts_with("unc") || wanted.event.ends_with('/');
    std::vector<u32> positions;
    std::set<std::string_view> pmus;
    for (u32 at = 0; at < events_.size(); ++at) {
      const EventIdentity& event = events_[at];
      if (event.event != wanted.event || event.levels != wanted.levels) continue;
      if (!wanted.pmu.empty() && event.pmu != wanted.pmu) continue;
      if (pmus.insert(event.pmu).second || (may_have_boxes && positions.back() + 1 == at))
        positions.push_back(at);
    }
    return positions;
  }

  std::string cpu_id_;
  BuiltinEvents known_;
  std::vector<EventIdentity> events_;
  /// Each choice of privilege levels, in the order of first use.
  std::vector<std::string> levels_;
  bool is_hybrid_ = false;
};

std::optional<BoundFormula> bind_if_possible(const MetricCatalog& catalog, const Metric& metric,
                                             std::string_view text,
                                             const RecordedEventNames& events) {
  if (text.empty()) return std::nullopt;
  try {
    return events.bind(catalog.parse(metric, text, metric.pmu, events.scope()), metric.pmu);
  } catch (const Error&) {
    // A recording does not hold the literals of its machine.
    return std::nullopt;
  }
}

}  // namespace

BoundMetrics bind_to_recorded_events(const MetricCatalog& catalog,
                                     std::span<const Metric* const> wanted, std::string_view cpu_id,
                                     std::span<const std::string> event_names) {
  const RecordedEventNames events(cpu_id, event_names);
  BoundMetrics bound;
  for (const Metric* metric : wanted) {
    if (auto value = bind_if_possible(catalog, *metric, metric->formula, events)) {
      bound.push_back({*metric, std::move(*value),
                       bind_if_possible(catalog, *metric, metric->threshold, events)});
    }
  }
  return bound;
}

void explain_unrecorded_metric(const MetricCatalog& catalog, const Metric& metric,
                               std::string_view cpu_id, std::span<const std::string> event_names) {
  const RecordedEventNames events(cpu_id, event_names);
  const Formula formula = catalog.parse(metric, metric.formula, metric.pmu, events.scope());
  for (const std::string& name : formula.events()) {
    if (events.has(name, metric.pmu)) continue;
    throw Error(formatted("the metric '{}' needs the event '{}', which was not recorded",
                          printable(metric.name), printable(name)),
                "'reperf evlist' shows the events that were.");
  }
  throw Error(formatted("the events of the metric '{}' were recorded with different modifiers",
                        printable(metric.name)),
              "Write them in the formula as they were recorded, such as cycles:u.");
}

BoundMetrics metrics_of_recording(std::string_view cpu_id,
                                  std::span<const std::string> event_names) {
  const MetricCatalog catalog = builtin_metrics(cpu_id);
  std::vector<const Metric*> wanted;
  for (const Metric& metric : catalog.all()) wanted.push_back(&metric);
  return bind_to_recorded_events(catalog, wanted, cpu_id, event_names);
}

}  // namespace reperf
