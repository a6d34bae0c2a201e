#include "kernel/metrics/metric_events.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "format/records/events/event_names.h"
#include "kernel/events/event_parser.h"
#include "kernel/machine/cpu_id.h"
#include "kernel/metrics/counter_groups.h"
#include "kernel/metrics/metric_plan.h"
#include "kernel/opening/open_errors.h"

namespace reperf {

Error missing_pmu_error() {
  const Error why = missing_pmu();
  return Error(why.what(),
               why.fix() +
                   " Without counters, 'reperf list metric' shows what can be computed, "
                   "and 'reperf record -g' where the time goes.");
}

MetricEvents::MetricEvents(const MetricCatalog& catalog, const MetricTarget& target,
                           const EventSources& sources)
    : catalog_(catalog), sources_(sources), literals_(target, sources.pmus), cpu_id_(cpu_id()) {}

Error MetricEvents::explain_unknown(const std::string& name, const Error& error) const {
  const PmuCatalog& pmus = sources_.pmus;
  const bool is_named = sources_.tables.knows(name, pmus);
  if (!pmus.has_core_pmu() &&
      (is_named || name.starts_with("topdown-") || name.starts_with("cpu/") || name == "slots"))
    return missing_pmu_error();
  if (name.starts_with("topdown-") || name == "slots") {
    return Error("this machine does not offer the top-down counters",
                 "Virtual machines often hide them. 'reperf list metric' shows what works here.");
  }
  if (name.ends_with(":R") || name.ends_with("/R")) {
    return Error("reperf does not sample retire latencies, and the files give no typical one",
                 "Intel's current files have them for some processors.");
  }
  // The rest shows the place in the name.
  std::string_view cause = error.what();
  cause = take_until(cause, '\n');
  if (!cause.starts_with("unknown event")) return Error(std::string(cause), error.fix());
  if (is_named) {
    return Error("this machine has no PMU for that event",
                 "Virtual machines hide uncore PMUs. 'reperf list metric' shows what works here.");
  }
  return Error("there is no such event",
               error.fix() + (pmus.has_core_pmu() ? sources_.tables.advice(pmus) : ""));
}

const MetricEvents::Lookup& MetricEvents::look_up(const std::string& name) {
  const auto [entry, is_new] = lookups_.try_emplace(name);
  Lookup& lookup = entry->second;
  if (!is_new) return lookup;
  try {
    lookup.events = parse_events(name, sources_);
  } catch (const Error& error) {
    lookup.failure = explain_unknown(name, error);
    return lookup;
  }
  const bool has_pmu = sources_.pmus.has_core_pmu();
  const auto is_absent = [&](const EventSpec& event) {
    return event.on_core && (!has_pmu || !is_countable(event));
  };
  if (std::erase_if(lookup.events, is_absent) > 0) {
    lookup.failure = has_pmu ? Error("this processor does not have that event",
                                     "'reperf list metric' shows the metrics that it has.")
                             : missing_pmu_error();
  }
  return lookup;
}

std::optional<EventSpec> MetricEvents::slots_event() {
  if (!sources_.pmus.has_slots()) return std::nullopt;
  const EventSpecs& events = look_up("slots").events;
  return events.empty() ? std::nullopt : std::optional(events[0]);
}

ResolvedFormula MetricEvents::resolve(const Metric& metric, std::string_view text,
                                      const Pmu* kind) {
  const FormulaScope scope{
      .literal = [this](std::string_view name) { return literals_.value_of(name); },
      .has_event =
          [this](const std::string& name) {
            // Without a PMU, branch-misses is still one name and not a difference.
            return find_generic_event(name) != nullptr || find_cache_event(name) ||
                   !look_up(name).events.empty();
          },
      .cpu_id = cpu_id_};
  ResolvedFormula resolved{
      catalog_.parse(metric, text, kind != nullptr ? kind->name() : metric.pmu, scope), {}};
  for (const std::string& name : resolved.formula.events()) {
    EventSpecs& events = resolved.events.emplace_back();
    if (name == kDurationEvent) continue;
    const Lookup& lookup = look_up(name);
    for (const EventSpec& event : lookup.events) {
      if (kind == nullptr || !event.on_core || event.kind_of_core == kind->type())
        events.push_back(event);
    }
    if (!events.empty()) continue;
    const Error why = lookup.failure.value_or(
        Error("this kind of core does not have it", "Choose another with --cputype."));
    throw Error(formatted("the metric '{}' needs '{}': {}", printable(metric.name), printable(name),
                          why.what()),
                why.fix());
  }
  return resolved;
}

}  // namespace reperf
