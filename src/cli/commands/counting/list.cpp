#include <csignal>
#include <tuple>

#include "base/files/replacing_file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/strings/word_table.h"
#include "capture/probes/named_probes.h"
#include "cli/commands/commands.h"
#include "cli/shared/console/console.h"
#include "kernel/events/event_listing.h"
#include "kernel/events/event_syntax.h"
#include "kernel/metrics/metric_plan.h"
#include "output/text/list_text.h"

namespace reperf {
namespace {

/// A set of kinds, with a bit for each.
template <class... Kinds>
constexpr unsigned kinds(Kinds... members) {
  return ((1U << raw(members)) | ...);
}

constexpr auto kKindFilters = word_table<unsigned>(
    "kind of event", {{"hw", kinds(EventKind::hardware)},
                      {"hardware", kinds(EventKind::hardware)},
                      {"sw", kinds(EventKind::software, EventKind::tool)},
                      {"software", kinds(EventKind::software, EventKind::tool)},
                      {"tool", kinds(EventKind::tool)},
                      {"cache", kinds(EventKind::cache)},
                      {"hwcache", kinds(EventKind::cache)},
                      {"pmu", kinds(EventKind::pmu, EventKind::vendor)},
                      {"vendor", kinds(EventKind::vendor)},
                      {"pfm", kinds(EventKind::vendor)},
                      {"raw", kinds(EventKind::raw)},
                      {"breakpoint", kinds(EventKind::breakpoint)},
                      {"tracepoint", kinds(EventKind::tracepoint)}});

/// Whether the filter can match an event of this kind: it does not name other kinds, or probes.
bool may_match(EventKind kind, std::string_view word) {
  return !probe_kind_of(word) && (kKindFilters.find(word).value_or(~0U) & kinds(kind)) != 0;
}

std::string filter_pattern(const std::string& word) {
  return word.find_first_of("*?[") == std::string::npos ? formatted("*{}*", lower_case(word))
                                                        : lower_case(word);
}

bool matches(const ListedEvent& event, const std::string& word) {
  if (kKindFilters.find(word)) return may_match(event.kind, word);
  const std::string pattern = filter_pattern(word);
  return matches_glob(pattern, lower_case(event.name)) || matches_glob(pattern, event.alias);
}

bool matches_any(const ListedEvent& event, const Arguments& words) {
  return words.empty() ||
         std::ranges::any_of(words, [&](const std::string& word) { return matches(event, word); });
}

struct ListRequest {
  bool json = false;
  bool descriptions = true;
  bool details = false;
  bool only_names = false;
  bool debug = false;
  std::optional<std::string> unit;
  std::optional<std::string> output;
  ListingOptions listing;
};

/// The PMUs of --unit. A kind of core may lack its prefix, as in "atom".
std::vector<const Pmu*> pmus_of_unit_option(const std::string& unit, const PmuCatalog& pmus) {
  for (const std::string& pattern : {unit, "cpu_" + unit}) {
    if (std::vector<const Pmu*> found = pmus.matching(pattern); !found.empty()) return found;
  }
  std::vector<std::string_view> names;
  for (const Pmu& pmu : pmus.all()) names.emplace_back(pmu.name());
  throw unknown_word("PMU", unit, names);
}

/// An empty name stands for every kind of core.
bool is_among_pmus(std::string_view name, const std::vector<const Pmu*>& pmus) {
  return pmus.empty() || std::ranges::any_of(pmus, [&](const Pmu* pmu) {
           return name.empty() ? pmu->is_core() : pmu->name() == name;
         });
}

/// The PMU that all events of a kind have, in the form of `is_among_pmus`, if there is one.
std::optional<std::string_view> pmu_of_kind(EventKind kind) {
  switch (kind) {
    case EventKind::software:
    case EventKind::tool: return "software";
    case EventKind::breakpoint: return "breakpoint";
    case EventKind::tracepoint: return "tracepoint";
    case EventKind::pmu:
    case EventKind::vendor: return std::nullopt;
    default: return "";
  }
}

/// The filters, sorted into those for events and those for metrics.
struct ListFilters {
  bool metrics = false;
  bool groups = false;
  /// Beside 'metric' or 'metricgroup', a pattern narrows those.
  std::vector<std::string> metric_patterns;
  /// Unset if no events are wanted; empty for all.
  std::optional<Arguments> events;

  explicit ListFilters(Arguments words) {
    metrics = std::erase(words, "metric") + std::erase(words, "metrics") > 0;
    groups = std::erase(words, "metricgroup") + std::erase(words, "metricgroups") > 0;
    if (!metrics && !groups) {
      events = std::move(words);
      return;
    }
    for (const std::string& word : words) {
      if (!kKindFilters.find(word)) {
        metric_patterns.push_back(filter_pattern(word));
      } else {
        (events ? *events : events.emplace()).push_back(word);
      }
    }
  }

  [[nodiscard]] bool admits(const std::string& name) const {
    const auto fits = [&](const std::string& pattern) {
      return matches_glob(pattern, lower_case(name));
    };
    return metric_patterns.empty() || std::ranges::any_of(metric_patterns, fits);
  }
};

MetricListing find_metrics(const ListFilters& filters, const MetricCatalog& catalog,
                           const EventSources& sources, const ListingOptions& options) {
  MetricListing listing;
  std::vector<const Metric*> metrics = countable_metrics(catalog, sources);
  for (const Metric& metric : catalog.all()) {
    if (options.explain && std::ranges::count(metrics, &metric) == 0)
      options.explain(formatted("{} needs what this machine lacks.", metric.name));
  }
  std::erase_if(metrics,
                [&](const Metric* metric) { return !is_among_pmus(metric->pmu, options.pmus); });
  std::stable_sort(metrics.begin(), metrics.end(), [](const Metric* a, const Metric* b) {
    return lower_case(a->name) < lower_case(b->name);
  });
  for (const Metric* metric : metrics) {
    bool is_admitted = filters.admits(metric->name);
    for (const std::string& group : metric->groups) {
      if (!filters.admits(group)) continue;
      is_admitted = true;
      if (filters.groups && std::ranges::count(listing.groups[group], metric->name) == 0)
        listing.groups[group].push_back(metric->name);
    }
    if (filters.metrics && is_admitted) listing.metrics.push_back(metric);
  }
  return listing;
}

std::vector<ListedEvent> find_events(const Arguments& filters, const EventSources& sources,
                                     const ListingOptions& options) {
  std::vector<ListedEvent> events;
  for (const std::string& word : filters) {
    const auto kind = probe_kind_of(word);
    if (!kind) continue;
    for (std::string& name : list_probe_events(*kind, word))
      events.push_back({EventKind::tracepoint, std::move(name)});
  }
  for (u8 kind = 0; kind <= raw(EventKind::tracepoint); ++kind) {
    const auto may_select = [&](const std::string& word) {
      return may_match(EventKind{kind}, word);
    };
    if (!filters.empty() && std::none_of(filters.begin(), filters.end(), may_select)) continue;
    const auto common_pmu = pmu_of_kind(EventKind{kind});
    if (common_pmu && !is_among_pmus(*common_pmu, options.pmus)) continue;
    if (const auto obstacle =
            EventKind{kind} == EventKind::tracepoint ? sources.tracefs.obstacle() : std::nullopt) {
      if (filters == Arguments{"tracepoint"}) throw Error(*obstacle);
      print_error(*obstacle);
      continue;
    }
    std::ranges::copy_if(list_events(EventKind{kind}, sources, options), std::back_inserter(events),
                         [&](const ListedEvent& event) {
                           return (common_pmu || is_among_pmus(event.pmu, options.pmus)) &&
                                  matches_any(event, filters);
                         });
  }
  return events;
}

std::string list_as_text(const ListRequest& request, const std::vector<ListedEvent>& events,
                         const MetricListing& metrics) {
  if (request.json) return format_list_as_json(events, metrics);
  if (!request.only_names) {
    return format_event_list(events, request.descriptions, request.details) +
           format_metric_list(metrics, request.descriptions, request.details);
  }
  std::string names;
  std::string_view previous;
  const auto add = [&](std::string_view name) {
    // Each kind of core may have its own of that name.
    if (std::exchange(previous, name) != name) names += printable(name) + ' ';
  };
  for (const ListedEvent& event : events) {
    // Those two kinds list a syntax, such as rNNN, and not a name.
    if (event.kind != EventKind::raw && event.kind != EventKind::breakpoint) add(event.name);
  }
  for (const Metric* metric : metrics.metrics) add(metric->name);
  for (const auto& group : metrics.groups) add(group.first);
  return names + '\n';
}

void settle_listing(ListRequest& request, const EventSources& sources) {
  if (request.json && request.only_names)
    throw Error("--json and --raw-dump each choose a format", "Use one of them.");
  if (request.unit) request.listing.pmus = pmus_of_unit_option(*request.unit, sources.pmus);
  if (!request.debug) return;
  request.listing.explain = print_note;
  std::vector<std::string> names;
  for (const Pmu& pmu : sources.pmus.all()) names.push_back(pmu.name());
  print_note(
      formatted("The PMUs are {}.{}", join(names, ", "), sources.tables.advice(sources.pmus)));
}

int run_list(ListRequest& request, const Arguments& words) {
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  const EventSources sources;
  settle_listing(request, sources);
  std::optional<ReplacingFile> file;
  if (request.output.value_or("-") != "-") file.emplace(request.output.value_or(""), kPublicMode);
  ListFilters filters(words);
  const std::vector<ListedEvent> events =
      filters.events ? find_events(*filters.events, sources, request.listing)
                     : std::vector<ListedEvent>();
  const bool names_metrics = filters.metrics || filters.groups;
  // A word that is no event's name may be a metric's.
  if (!names_metrics && events.empty() && words.size() == 1 && !kKindFilters.find(words[0]))
    filters = ListFilters({"metric", words[0]});
  const bool has_metrics = filters.metrics || filters.groups;
  const MetricCatalog catalog =
      has_metrics ? sources.tables.metrics(sources.pmus) : MetricCatalog();
  const MetricListing metrics =
      has_metrics ? find_metrics(filters, catalog, sources, request.listing) : MetricListing();
  if (const std::string text = list_as_text(request, events, metrics); file) {
    file->write(text);
    file->publish();
  } else {
    print(text);
  }
  if (names_metrics && !sources.pmus.has_core_pmu()) {
    print_note(formatted("Most metrics are not listed, since {}.", missing_pmu_error().what()));
  } else if (events.empty() && metrics.empty()) {
    print_note(formatted("No {} here matches '{}'. 'reperf list{}' shows all.",
                         names_metrics ? "metric" : "event", printable(join(words, " ")),
                         names_metrics ? " metric" : ""));
  }
  return 0;
}

}  // namespace

Command list_command() {
  const auto request = std::make_shared<ListRequest>();
  return {
      .usage = "[OPTIONS] [FILTER...]",
      .description =
          "Shows the events that this machine has. A filter is part of a name, a pattern such as "
          "'sched:*',\n"
          "or one of hw, sw, cache, pmu, vendor, raw, breakpoint and tracepoint. uprobe:BINARY "
          "and\n"
          "usdt:BINARY show the probes that a program or library offers.\n"
          "metric and metricgroup show what 'stat -M' takes, and patterns beside them narrow "
          "those.",
      .options = {flag("j,json", "Print JSON", request->json),
                  flag("d,desc", "Describe vendor events and metrics (default; --no-desc)",
                       request->descriptions),
                  flag("details", "Show the encodings of events and the formulas of metrics",
                       request->details),
                  flag("v,long-desc",
                       "Describe vendor events at length, and list them for each box",
                       request->listing.in_full),
                  flag("deprecated", "Also list the events that their makers advise against",
                       request->listing.with_deprecated),
                  flag("raw-dump", "Print only the names, on one line", request->only_names),
                  text_option("unit", "PMU", "Only the events and metrics of this PMU",
                              request->unit),
                  text_option("cputype", "KIND", "The same, for a kind of core such as atom",
                              request->unit),
                  text_option("o,output", "FILE", "Print to a file", request->output),
                  flag("debug", "Say why events and metrics are left out", request->debug)},
      .operands = Operands::mixed,
      .run = [=](const Invocation& call) { return run_list(*request, call.operands); }};
}

}  // namespace reperf
