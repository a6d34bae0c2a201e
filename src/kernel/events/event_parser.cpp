#include "kernel/events/event_parser.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "format/records/events/event_names.h"
#include "kernel/events/breakpoints.h"
#include "kernel/events/core_events.h"
#include "kernel/events/event_groups.h"
#include "kernel/events/event_settings.h"
#include "kernel/events/vendor/vendor_file.h"

// event_syntax splits the text of -e by punctuation; this file gives each name its meaning. A name
// is tried as a breakpoint, a generic event, a PMU, a PMU's alias, a tracepoint and last a vendor
// event, so that common names need neither tracefs nor libpfm4.

namespace reperf {
namespace {

/// The events that one name stands for.
struct Expansion {
  EventSpecs events;
  std::string_view modifiers;
};

EventSpec make_event(std::string_view name, u32 type, u64 config) {
  return {.name = std::string(name), .attr = {.type = type, .config = config}};
}

/// The generic, tool, cache or raw event of that name. These are the same on every machine.
std::optional<EventSpec> find_fixed_event(std::string_view name) {
  if (const GenericEvent* generic = find_generic_event(name))
    return make_event(name, generic->type, generic->config);
  for (const auto& [tool_name, tool] : kToolEvents) {
    if (name == tool_name)
      return EventSpec{.name = std::string(name),
                       .attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY},
                       .tool = tool,
                       .unit = "ns"};
  }
  if (const auto config = find_cache_event(name))
    return make_event(name, PERF_TYPE_HW_CACHE, *config);
  const auto code = name.starts_with('r') ? parse_integer<u64>(name.substr(1), 16) : std::nullopt;
  return code ? std::optional(make_event(name, PERF_TYPE_RAW, *code)) : std::nullopt;
}

bool counts_on_cores(const EventAttr& attr) {
  return attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_HW_CACHE ||
         attr.type == PERF_TYPE_RAW;
}

void bind_to_core_pmu(EventSpec& event, const Pmu& pmu) {
  event.cpus = pmu.core_cpus();
  if (event.attr.type == PERF_TYPE_RAW) {
    event.attr.type = pmu.type();
  } else {
    event.attr.config |= u64{pmu.type()} << PERF_PMU_TYPE_SHIFT;
  }
}

class NameResolver {
 public:
  NameResolver(const EventText& text, const EventSources& sources)
      : text_(text), sources_(sources) {}

  [[nodiscard]] Expansion resolve() const {
    if (text_.head.starts_with("mem:")) {
      const Breakpoint breakpoint = parse_breakpoint(text_.head);
      return {{breakpoint.event}, breakpoint.modifiers};
    }
    if (const auto kind = probe_kind_of(text_.head)) return probes(*kind);
    std::string_view rest = text_.head;
    const std::string_view name = take_until(rest, ':');
    const std::string_view modifiers = text_.terms ? text_.modifiers : rest;
    if (auto found = kernel_event(name, rest, modifiers)) return std::move(*found);
    const bool may_be_tracepoint = !rest.empty() && !rest.starts_with(':');
    if (may_be_tracepoint && !sources_.tracefs.obstacle()) {
      if (Expansion found = tracepoints(name, rest); !found.events.empty()) return found;
    }
    if (rest.empty() || (!text_.terms && looks_like_modifiers(rest))) {
      if (const auto pmus = sources_.tables.pmus_with(name, sources_.pmus); !pmus.empty())
        return on_pmus(pmus, name, modifiers);
    }
    if (auto found = vendor_event()) return std::move(*found);
    if (may_be_tracepoint && !looks_like_modifiers(rest)) throw unknown_tracepoint();
    throw unknown_event(name);
  }

 private:
  /// A generic event, a PMU with terms, or a PMU's alias. `rest` is what follows the name's colon.
  [[nodiscard]] std::optional<Expansion> kernel_event(std::string_view name, std::string_view rest,
                                                      std::string_view modifiers) const {
    if (text_.terms && !rest.empty()) return std::nullopt;
    if (const auto event = find_fixed_event(name); event && !names_a_pmu(name))
      return on_each_kind_of_core(*event, name, modifiers);
    if (auto found = text_.terms ? on_matching_pmus(name, modifiers) : std::nullopt) return found;
    if (!rest.empty() && !looks_like_modifiers(rest)) return std::nullopt;
    const auto pmus = pmus_with_alias(name);
    return pmus.empty() ? std::nullopt : std::optional(on_pmus(pmus, name, modifiers));
  }

  /// Short names of cache events, such as "llc", are also the names of some uncore PMUs.
  [[nodiscard]] bool names_a_pmu(std::string_view name) const {
    return text_.terms && find_cache_event(name) && !sources_.pmus.matching(name).empty();
  }

  /// A pattern stands for those of its PMUs that know the terms. "uncore_imc_*" also matches
  /// uncore_imc_free_running_0, where a code means something else, so a whole family comes first.
  [[nodiscard]] std::optional<Expansion> on_matching_pmus(std::string_view pattern,
                                                          std::string_view modifiers) const {
    const std::vector<const Pmu*> matches = sources_.pmus.matching(pattern);
    if (matches.empty()) return std::nullopt;
    if (matches.size() == 1) return on_pmus(matches, "", modifiers);
    const std::string_view family = pattern.substr(0, pattern.find_last_not_of("_*") + 1);
    for (std::vector<const Pmu*> pmus : {sources_.pmus.matching(family), matches}) {
      std::erase_if(pmus, [&](const Pmu* pmu) {
        return std::ranges::count(matches, pmu) == 0 || !knows_terms(*pmu);
      });
      if (!pmus.empty()) return on_pmus(pmus, "", modifiers);
    }
    // This says what is wrong with the terms.
    return on_pmus(matches, "", modifiers);
  }

  [[nodiscard]] bool knows_terms(const Pmu& pmu) const {
    try {
      return !on_pmus({&pmu}, "", "").events.empty();
    } catch (const SyntaxError&) {
      return false;
    }
  }

  [[nodiscard]] EventSpec with_terms(EventSpec event, std::string_view name) const {
    event.name = name;
    apply_terms(event, text_.terms.value_or(""), nullptr);
    return event;
  }

  [[nodiscard]] Expansion on_each_kind_of_core(const EventSpec& event, std::string_view name,
                                               std::string_view modifiers) const {
    if (!counts_on_cores(event.attr) || sources_.pmus.hybrid_cores().empty())
      return {{with_terms(event, text_.whole)}, modifiers};
    Expansion expansion{.modifiers = modifiers};
    for (const Pmu* pmu : sources_.pmus.hybrid_cores()) {
      const std::string shown =
          formatted("{}/{}{}{}/", pmu->name(), name, modifiers.empty() ? "" : ":", modifiers);
      bind_to_core_pmu(expansion.events.emplace_back(with_terms(event, shown)), *pmu);
    }
    return expansion;
  }

  [[nodiscard]] std::vector<const Pmu*> pmus_with_alias(std::string_view name) const {
    std::vector<const Pmu*> pmus;
    for (const Pmu& pmu : sources_.pmus.all()) {
      if (pmu.find_alias(name)) pmus.push_back(&pmu);
    }
    // The same order as for generic events, so that the members of a group pair up.
    std::stable_sort(pmus.begin(), pmus.end(),
                     [](const Pmu* a, const Pmu* b) { return a->type() < b->type(); });
    return pmus;
  }

  /// `alias` is the event's name if that stood in place of a PMU's.
  [[nodiscard]] Expansion on_pmus(const std::vector<const Pmu*>& pmus, std::string_view alias,
                                  std::string_view modifiers) const {
    Expansion expansion{.modifiers = modifiers};
    for (const Pmu* pmu : pmus) {
      EventSpec event = make_event(text_.whole, pmu->type(), 0);
      const auto representatives = pmu->representative_cpus();
      event.machine_wide = representatives.has_value();
      event.cpus = representatives ? representatives : pmu->core_cpus();
      event.continues_previous = event.machine_wide && pmu != pmus.front();
      const bool hides_its_kind =
          !alias.empty() && std::ranges::count(sources_.pmus.hybrid_cores(), pmu) > 0;
      if ((pmus.size() > 1 || hides_its_kind) && !event.machine_wide) {
        event.name = formatted("{}/{}/{}", pmu->name(),
                               alias.empty() ? text_.terms.value_or("") : alias, modifiers);
      }
      for (const std::string_view terms : {alias, without_generic_name(event, *pmu)})
        apply_terms(event, sources_.tables.apply(event, terms, *pmu, sources_.pmus), pmu);
      expansion.events.push_back(std::move(event));
    }
    return expansion;
  }

  /// A core PMU also takes a generic name as its first term, as in cpu_core/cycles/.
  [[nodiscard]] std::string_view without_generic_name(EventSpec& event, const Pmu& pmu) const {
    std::string_view terms = text_.terms.value_or("");
    const std::string_view first = take_until(terms, ',');
    const auto generic = find_fixed_event(first);
    if (!generic || !pmu.is_core() || !counts_on_cores(generic->attr) ||
        generic->attr.type == PERF_TYPE_RAW || pmu.find_alias(first)) {
      return text_.terms.value_or("");
    }
    event.attr = generic->attr;
    if (!sources_.pmus.hybrid_cores().empty()) bind_to_core_pmu(event, pmu);
    return terms;
  }

  [[nodiscard]] Expansion tracepoints(std::string_view system, std::string_view rest) const {
    const std::string_view name = take_until(rest, ':');
    Expansion expansion{.modifiers = text_.terms ? text_.modifiers : rest};
    const std::string_view suffix(name.end(), text_.whole.end());
    for (const std::string& tracepoint : sources_.tracefs.find(system, name)) {
      EventSpec event = make_event("", PERF_TYPE_TRACEPOINT, sources_.tracefs.id_of(tracepoint));
      event.tracepoint = tracepoint;
      expansion.events.push_back(with_terms(event, tracepoint + std::string(suffix)));
    }
    return expansion;
  }

  /// KIND:BINARY:POINT[:MODIFIERS]
  [[nodiscard]] Expansion probes(ProbeKind kind) const {
    std::string_view point = text_.head;
    take_until(point, ':');
    const std::string_view binary = take_until(point, ':');
    Expansion expansion{.modifiers = text_.modifiers};
    const size_t colon = point.rfind(':');
    if (!text_.terms && colon != std::string_view::npos && colon > 0 && point[colon - 1] != ':' &&
        (kind != ProbeKind::usdt || point.find(':') != colon) &&
        looks_like_modifiers(point.substr(colon + 1))) {
      expansion.modifiers = point.substr(colon + 1);
      point = point.substr(0, colon);
    }
    if (binary.empty() || point.empty()) {
      throw SyntaxError(
          text_.head, "a probe needs a binary and a place in it",
          "Write uprobe:BINARY:FUNCTION, uretprobe:BINARY:FUNCTION or usdt:BINARY:PROVIDER:NAME.");
    }
    if (!sources_.probes)
      throw SyntaxError(text_.head, "probes cannot be named here",
                        "Add one with 'reperf probe', and name that.");
    const std::string_view prefix(text_.whole.begin(), point.begin());
    const std::string_view suffix(point.end(), text_.whole.end());
    for (const ProbeEvent& probe :
         sources_.probes->define({kind, binary, point}, sources_.tracefs)) {
      EventSpec event =
          make_event("", PERF_TYPE_TRACEPOINT, sources_.tracefs.id_of(probe.tracepoint));
      event.tracepoint = probe.tracepoint;
      expansion.events.push_back(
          with_terms(event, formatted("{}{}{}", prefix, probe.point, suffix)));
    }
    return expansion;
  }

  [[nodiscard]] std::optional<Expansion> vendor_event() const {
    std::string_view name = text_.head;
    std::string_view modifiers = text_.modifiers;
    if (const size_t colon = name.rfind(':'); !text_.terms && colon != std::string_view::npos &&
                                              looks_like_modifiers(name.substr(colon + 1))) {
      modifiers = name.substr(colon + 1);
      name = name.substr(0, colon);
    }
    const auto bytes = sources_.vendor.encode(std::string(name));
    if (!bytes) return std::nullopt;
    const EventAttr encoded = decode_attr(*bytes, ByteOrder::native);
    if (encoded.type == PERF_TYPE_TRACEPOINT) return std::nullopt;
    EventSpec event = make_event("", encoded.type, encoded.config);
    event.attr.config1 = encoded.config1;
    event.attr.config2 = encoded.config2;
    const Pmu* pmu = sources_.pmus.of_type(encoded.type);
    if (pmu == nullptr || !pmu->representative_cpus()) {
      if (pmu != nullptr) event.cpus = pmu->core_cpus();
      return Expansion{{with_terms(event, text_.whole)}, modifiers};
    }
    // libpfm4 encodes the first box, unless the name picks one as in skx_unc_imc1::EVENT.
    const bool picks_box = name.find("::") != std::string_view::npos;
    Expansion expansion{.modifiers = modifiers};
    for (const Pmu* box : picks_box ? std::vector{pmu} : sources_.pmus.family_of(*pmu)) {
      event.attr.type = box->type();
      event.machine_wide = true;
      event.cpus = box->representative_cpus();
      event.continues_previous = !expansion.events.empty();
      expansion.events.push_back(with_terms(event, text_.whole));
    }
    return expansion;
  }

  [[nodiscard]] SyntaxError unknown_tracepoint() const {
    if (const auto obstacle = sources_.tracefs.obstacle())
      return {text_.head, obstacle->what(), obstacle->fix()};
    return {text_.head, formatted("unknown tracepoint '{}'", printable(text_.head)),
            suggest(text_.head, sources_.tracefs.find("*", "*")) +
                "'reperf list tracepoint' shows them."};
  }

  [[nodiscard]] SyntaxError unknown_event(std::string_view name) const {
    std::vector<std::string> names = cache_event_names();
    for (const GenericEvent& event : generic_events())
      names.insert(names.end(), {std::string(event.name), std::string(event.alias)});
    for (const auto& [tool_name, tool] : kToolEvents) names.emplace_back(tool_name);
    for (const Pmu& pmu : sources_.pmus.all()) {
      if (text_.terms) names.push_back(pmu.name());
      for (std::string& alias : pmu.alias_names()) names.push_back(std::move(alias));
    }
    for (VendorEvent& event : sources_.vendor.list()) names.push_back(std::move(event.name));
    for (const auto& [event, pmu] : sources_.tables.list(sources_.pmus))
      names.push_back(printable(event->name));
    std::erase(names, "");
    return {name, formatted("unknown event{} '{}'", text_.terms ? " or PMU" : "", printable(name)),
            formatted("{}'reperf list' shows what this machine has.{}", suggest(name, names),
                      sources_.vendor.available()
                          ? ""
                          : " The processor maker's names need the package libpfm4.")};
  }

  const EventText& text_;
  const EventSources& sources_;
};

/// The events of all its members, one after the other.
EventSpecs members_of(const GroupText& group, const EventSources& sources) {
  EventSpecs members;
  for (const EventText& text : group.events) {
    Expansion expansion = NameResolver(text, sources).resolve();
    const bool named_apart =
        !expansion.events.empty() && expansion.events.front().name != expansion.events.back().name;
    for (EventSpec& event : expansion.events) {
      classify_event(event, sources.pmus);
      event.written = named_apart && event.kind_of_core != 0 ? text.whole : event.name;
      event.group_name = group.name;
      apply_modifiers(event, expansion.modifiers, group.modifiers);
      if (event.attr.is_clock())
        std::tie(event.scale, event.unit) = std::pair(1.0 / kNanosPerMilli, "msec");
      members.push_back(std::move(event));
    }
  }
  return members;
}

void add_group(const GroupText& group, const EventSources& sources, EventSpecs& events) {
  EventSpecs members = members_of(group, sources);
  if (group.braced) members = group_by_pmu(members);
  std::move(members.begin(), members.end(), std::back_inserter(events));
}

}  // namespace

EventSpecs parse_events(std::string_view text, const EventSources& sources) {
  try {
    EventSpecs events;
    for (const GroupText& group : split_event_list(text)) add_group(group, sources, events);
    return events;
  } catch (const SyntaxError& error) {
    throw error.shown_in(text);
  }
}

}  // namespace reperf
