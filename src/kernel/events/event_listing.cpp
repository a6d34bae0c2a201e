#include "kernel/events/event_listing.h"

#include <cerrno>

#include "base/strings/formatted.h"
#include "format/records/events/event_names.h"
#include "kernel/events/event_parser.h"
#include "kernel/events/vendor/vendor_file.h"
#include "kernel/opening/event_grid.h"

namespace reperf {
namespace {

bool exists_here(const std::string& name, const EventSources& sources, const Notify& explain) {
  for (EventSpec& event : parse_events(name + ":u", sources)) {
    event.attr.set(AttrFlag::disabled);
    const int result = open_on_own_thread(attr_to_open(event));
    // A user who may open nothing is shown what the PMU probably has.
    if (UniqueFd(result) ||
        ((result == -EACCES || result == -EPERM) && sources.pmus.has_core_pmu()))
      return true;
    if (explain) explain(formatted("{} does not open: {}.", event.name, errno_text(-result)));
  }
  return false;
}

void add_generic_events(EventKind kind, const EventSources& sources, const Notify& explain,
                        std::vector<ListedEvent>& events) {
  for (const GenericEvent& event : generic_events()) {
    const bool hardware = event.type == PERF_TYPE_HARDWARE;
    if (hardware != (kind == EventKind::hardware) ||
        (hardware && !exists_here(std::string(event.name), sources, explain)))
      continue;
    // perf lists these two under their long names.
    const bool long_name_first = event.name == "cycles" || event.name == "branches";
    events.push_back({kind, std::string(long_name_first ? event.alias : event.name),
                      std::string(long_name_first ? event.name : event.alias)});
  }
}

void add_pmu_events(const EventSources& sources, std::vector<ListedEvent>& events) {
  for (const Pmu& pmu : sources.pmus.all()) {
    for (const std::string& name : pmu.alias_names()) {
      const PmuAlias alias = pmu.read_alias(name);
      events.push_back({.kind = EventKind::pmu,
                        .name = formatted("{}/{}/", pmu.name(), name),
                        .pmu = pmu.name(),
                        .encoding = formatted("{}/{}/", pmu.name(), alias.terms),
                        .scale = alias.scale,
                        .unit = alias.unit});
    }
  }
}

/// The PMUs under which a vendor event is listed. `first` stands for all that have it.
std::vector<const Pmu*> listed_hosts(const NamedEvent& event, const Pmu* first,
                                     const EventSources& sources, const ListingOptions& options) {
  if (!options.in_full && options.pmus.empty()) return {first};
  std::vector<const Pmu*> hosts = sources.tables.pmus_with(event.name, sources.pmus);
  std::erase_if(hosts, [&](const Pmu* pmu) {
    return sources.tables.find(event.name, *pmu, sources.pmus) != &event ||
           (!options.pmus.empty() && std::ranges::count(options.pmus, pmu) == 0);
  });
  if (!options.in_full && !hosts.empty()) return {hosts.front()};
  return hosts;
}

void add_named_events(const EventSources& sources, const ListingOptions& options,
                      std::vector<ListedEvent>& events) {
  for (const auto& [event, first] : sources.tables.list(sources.pmus)) {
    if (event->deprecated && !options.with_deprecated) {
      if (options.explain) options.explain(formatted("{} is deprecated.", event->name));
      continue;
    }
    const std::vector<const Pmu*> hosts = listed_hosts(*event, first, sources, options);
    for (const Pmu* pmu : hosts) {
      events.push_back(
          {.kind = EventKind::vendor,
           .name = hosts.size() > 1 ? formatted("{}/{}/", pmu->name(), event->name) : event->name,
           .pmu = pmu->name(),
           .encoding = formatted("{}/{}/", pmu->name(), event->terms),
           .description = event->description,
           .scale = event->scale,
           .unit = event->unit,
           .long_description = options.in_full ? event->long_description : "",
           .deprecated = event->deprecated});
    }
  }
}

}  // namespace

std::vector<ListedEvent> list_events(EventKind kind, const EventSources& sources,
                                     const ListingOptions& options) {
  std::vector<ListedEvent> events;
  switch (kind) {
    case EventKind::hardware:
    case EventKind::software: add_generic_events(kind, sources, options.explain, events); break;
    case EventKind::tool:
      for (const auto& [name, tool] : kToolEvents) events.push_back({kind, std::string(name)});
      break;
    case EventKind::cache:
      for (const std::string& name : cache_event_names()) {
        if (exists_here(name, sources, options.explain)) events.push_back({kind, name});
      }
      break;
    case EventKind::pmu: add_pmu_events(sources, events); break;
    case EventKind::vendor:
      add_named_events(sources, options, events);
      // libpfm4 goes by the processor's model, even in a virtual machine that hides its PMU.
      if (!sources.pmus.has_core_pmu()) break;
      for (const VendorEvent& event : sources.vendor.list()) {
        if (sources.tables.knows(event.name, sources.pmus)) continue;
        events.push_back(
            {.kind = kind, .name = event.name, .pmu = event.pmu, .description = event.description});
      }
      break;
    case EventKind::raw:
      if (sources.pmus.has_core_pmu()) events.push_back({kind, "rNNN"});
      break;
    case EventKind::breakpoint:
      if (!sources.pmus.matching("breakpoint").empty())
        events.push_back({kind, "mem:<addr>[/len][:access]"});
      break;
    case EventKind::tracepoint:
      for (std::string& name : sources.tracefs.find("*", "*"))
        events.push_back({kind, std::move(name)});
      break;
  }
  std::stable_sort(events.begin(), events.end(),
                   [](const ListedEvent& a, const ListedEvent& b) { return a.name < b.name; });
  return events;
}

}  // namespace reperf
