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

/// False if the word names other kinds.
bool may_match(EventKind kind, std::string_view word) {
  return !probe_kind_of(word) && (kKindFilters.find(word).value_or(~0U) & kinds(kind)) != 0;
}

bool matches(const ListedEvent& event, const std::string& word) {
  if (kKindFilters.find(word)) return may_match(event.kind, word);
  const std::string pattern = word.find_first_of("*?[") == std::string::npos
                                  ? formatted("*{}*", lower_case(word))
                                  : lower_case(word);
  return matches_glob(pattern, lower_case(event.name)) || matches_glob(pattern, event.alias);
}

struct ListRequest {
  bool json = false;
  bool descriptions = true;
};

int run_list(const ListRequest& request, const Arguments& filters) {
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  const EventSources sources;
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
  print(request.json ? format_event_list_as_json(events)
                     : format_event_list(events, request.descriptions));
  if (events.empty())
    print_note(formatted("No event here matches '{}'. 'reperf list' shows all.",
                         printable(join(filters, " "))));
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
          "usdt:BINARY show the probes that a program or library offers.",
      .options = {flag("j,json", "Print JSON", request->json),
                  flag("d,desc", "Describe vendor events (default; --no-desc)",
                       request->descriptions)},
      .refused = "v,long-desc cputype debug deprecated details raw-dump",
      .operands = Operands::mixed,
      .run = [=](const Invocation& call) { return run_list(*request, call.operands); }};
}

}  // namespace reperf
