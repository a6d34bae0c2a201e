#include <csignal>
#include <tuple>

#include "base/formatted.h"
#include "base/text.h"
#include "base/word_table.h"
#include "capture/probes/named_probes.h"
#include "cli/commands/commands.h"
#include "cli/shared/console.h"
#include "kernel/events/event_listing.h"
#include "kernel/events/event_syntax.h"
#include "kernel/metrics/metric_plan.h"
#include "output/text/list_text.h"
#include "output/text/metric_list_text.h"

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

/// False if the word names other kinds.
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

struct ListRequest {
  bool json = false;
  bool descriptions = true;
  bool details = false;
};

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
    return std::ranges::any_of(metric_patterns,
                               [&](const std::string& pattern) {
                                 return matches_glob(pattern, lower_case(name));
                               }) ||
           metric_patterns.empty();
  }
};

MetricListing find_metrics(const ListFilters& filters, const MetricCatalog& catalog,
                           const EventSources& sources) {
  MetricListing listing;
  std::vector<const Metric*> metrics = countable_metrics(catalog, sources);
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

std::vector<ListedEvent> find_events(const Arguments& filters, const EventSources& sources) {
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
    if (const auto obstacle =
            EventKind{kind} == EventKind::tracepoint ? sources.tracefs.obstacle() : std::nullopt) {
      if (filters == Arguments{"tracepoint"}) throw Error(*obstacle);
      print_error(*obstacle);
      continue;
    }
    for (ListedEvent& event : list_events(EventKind{kind}, sources)) {
      if (filters.empty() ||
          std::any_of(filters.begin(), filters.end(),
                      [&](const std::string& word) { return matches(event, word); })) {
        events.push_back(std::move(event));
      }
    }
  }
  return events;
}

int run_list(const ListRequest& request, const Arguments& words) {
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  const EventSources sources;
  ListFilters filters(words);
  const std::vector<ListedEvent> events =
      filters.events ? find_events(*filters.events, sources) : std::vector<ListedEvent>();
  const bool names_metrics = filters.metrics || filters.groups;
  // A word that is no event's name may be a metric's.
  if (!names_metrics && events.empty() && words.size() == 1 && !kKindFilters.find(words[0]))
    filters = ListFilters({"metric", words[0]});
  const bool has_metrics = filters.metrics || filters.groups;
  const MetricCatalog catalog =
      has_metrics ? sources.tables.metrics(sources.pmus) : MetricCatalog();
  const MetricListing metrics =
      has_metrics ? find_metrics(filters, catalog, sources) : MetricListing();
  print(request.json ? format_event_list_as_json(events, metric_list_objects(metrics))
                     : format_event_list(events, request.descriptions, request.details) +
                           format_metric_list(metrics, request.descriptions, request.details));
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
                       request->details)},
      .refused = "v,long-desc cputype debug deprecated raw-dump",
      .operands = Operands::mixed,
      .run = [=](const Invocation& call) { return run_list(*request, call.operands); }};
}

}  // namespace reperf
