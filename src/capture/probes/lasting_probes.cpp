#include "capture/probes/lasting_probes.h"

#include <algorithm>
#include <cerrno>
#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "capture/probes/return_hazards.h"
#include "kernel/events/pmu.h"

namespace reperf {
namespace {

constexpr std::string_view kReturnSuffix = "%return";

struct ProbeDefinition {
  std::string_view group;
  std::string_view event;
  std::string_view point;
  bool on_return = false;
  std::string fields;
};

/// A C++ name may have spaces within brackets.
std::string_view take_probe_point(std::string_view& text) {
  size_t length = 0;
  for (int depth = 0; length < text.size() && (depth > 0 || text[length] != ' '); ++length) {
    if (text[length] == '(' ||
        (text[length] == '<' && text.find('>', length) != std::string_view::npos))
      ++depth;
    if ((text[length] == ')' || text[length] == '>') && depth > 0) --depth;
  }
  const std::string_view point = text.substr(0, length);
  text.remove_prefix(length);
  return point;
}

ProbeDefinition parse_probe_definition(std::string_view text) {
  text = trim(text);
  ProbeDefinition definition{.point = take_probe_point(text)};
  std::string_view& point = definition.point;
  if (const size_t sign = point.find('='); sign < point.find("operator")) {
    definition.event = take_until(point, '=');
    if (definition.event.find(':') != std::string_view::npos)
      definition.group = take_until(definition.event, ':');
    for (const std::string_view name :
         {definition.event, definition.group.empty() ? definition.event : definition.group}) {
      if (probe_identifier(name) != name || RunProbes::is_of_run(name))
        throw Error(formatted("'{}' cannot name a probe", printable(name)),
                    "Use up to 48 letters, digits and underscores, and no group of a run's.");
    }
  }
  definition.on_return = point.ends_with(kReturnSuffix);
  if (definition.on_return) point.remove_suffix(kReturnSuffix.size());
  if (point.empty())
    throw Error("a probe needs a function",
                "Write [EVENT=]FUNCTION[+OFFSET|%return] [ARGUMENT...].");
  if (const size_t colon = point.rfind(':');
      point.find_first_of("@;") != std::string_view::npos ||
      (colon != std::string_view::npos && parse_integer<u32>(point.substr(colon + 1)))) {
    throw Error(formatted("'{}' names a place in the source, and reperf probes only functions",
                          printable(point)),
                "Write FUNCTION or FUNCTION+OFFSET; 'reperf annotate' shows the offsets of lines.");
  }
  for (const std::string_view argument : split(text, " \t\n")) {
    const std::string_view value = argument.substr(argument.find('=') + 1);
    if (value.empty() || std::string_view("%$@+-\\").find(value[0]) == std::string_view::npos ||
        is_one_of(value, "$vars $params")) {
      throw Error(formatted("'{}' names a variable, and reperf does not look those up",
                            printable(argument)),
                  "Name a register or memory, as in size=%di:u64, path=+0(%si):string or $retval.");
    }
    definition.fields += formatted("{}{}", definition.fields.empty() ? "" : " ", argument);
  }
  return definition;
}

std::string probe_description(std::string_view function, const ProbeSite& site,
                              std::string_view path) {
  std::vector<std::string_view> fields = split(site.fields, " ");
  for (std::string_view& field : fields) field = field.substr(0, field.find('='));
  return printable(formatted("{}{}{}{}{}{}", function, site.on_return ? kReturnSuffix : "",
                             path.empty() ? "" : " in ", path, fields.empty() ? "" : " with ",
                             join(fields, " ")));
}

}  // namespace

bool passes_probe_filter(std::string_view filter, const std::string& name) {
  return std::ranges::any_of(split(filter, "|"), [&](std::string_view terms) {
    return std::ranges::all_of(split(terms, "&"), [&](std::string_view term) {
      term = trim(term);
      return term.starts_with('!') ? !matches_glob(trim(term.substr(1)), name)
                                   : matches_glob(term, name);
    });
  });
}

std::vector<std::string> LastingProbes::functions(bool demangled) {
  if (options_.binary) return list_functions(binaries_.find(*options_.binary), demangled);
  // The first list leaves out much that the kernel would refuse to probe.
  std::string text = tracefs_.obstacle() ? "" : tracefs_.read("available_filter_functions");
  const bool from_kallsyms = text.empty();
  if (from_kallsyms) text = read_file("/proc/kallsyms").value_or("");
  std::set<std::string> names;
  for (std::string_view line : split(text, "\n")) {
    if (from_kallsyms) take_word(line);
    if (from_kallsyms && !is_one_of(take_word(line), "t T w W")) continue;
    const std::string_view name = take_word(line);
    if (!options_.module || trim(line) == formatted("[{}]", *options_.module)) names.emplace(name);
  }
  return {names.begin(), names.end()};
}

LastingProbes::SitesByFunction LastingProbes::places_in_kernel(std::string_view point) {
  const std::string_view offset = point.substr(std::min(point.find('+'), point.size()));
  const std::string_view wanted = point.substr(0, point.size() - offset.size());
  const std::string module = options_.module ? *options_.module + ":" : "";
  const std::vector<std::string> names = functions(false);
  SitesByFunction places;
  for (const std::string& name : names) {
    const std::string source = name.substr(0, name.find('.'));
    const bool is_piece =
        name.find(".cold") != std::string::npos || name.find(".part") != std::string::npos;
    if (name == wanted || (!is_piece && matches_glob(wanted, source)))
      places[formatted("{}{}", name == wanted ? name : source, offset)].push_back(
          formatted("{}{}{}", module, name, offset));
  }
  if (places.empty()) {
    throw Error(
        formatted("the kernel has no function '{}' that takes a probe", printable(wanted)),
        formatted("{}'reperf probe -F' lists them. For a program's function, add -x BINARY.",
                  suggest(wanted, names)));
  }
  return places;
}

LastingProbes::SitesByFunction LastingProbes::places_in_binary(const ProbedBinary& binary,
                                                               std::string_view point,
                                                               bool on_return) {
  SitesByFunction places;
  for (const NamedFunction& function : find_probe_points(binary, point)) {
    if (on_return) require_safe_return_probe(binaries_, binary, function);
    for (const ElfAddress address : function.starts)
      places[function.name].push_back(probe_place(binary, address));
  }
  return places;
}

std::string LastingProbes::free_name(const std::string& wanted, bool checks_names) {
  const auto exists = [&](std::string_view name) {
    const std::string_view group = take_until(name, ':');
    return checks_names && !tracefs_.find(group, name).empty();
  };
  if (exists(wanted) && !options_.numbers_duplicates)
    throw Error(formatted("the event {} exists already", wanted),
                "Delete it with -d, give another name as EVENT=FUNCTION, or add -f.");
  std::string name = wanted;
  for (int number = 1; exists(name) || !planned_.insert(name).second; ++number)
    name = formatted("{}_{}", wanted, number);
  return name;
}

std::vector<LastingProbe> LastingProbes::plan(std::string_view text, bool checks_names) {
  const ProbeDefinition definition = parse_probe_definition(text);
  const ProbedBinary* binary = options_.binary ? &binaries_.find(*options_.binary) : nullptr;
  const std::string_view path = binary != nullptr ? std::string_view(binary->path()) : "";
  std::string group(definition.group);
  if (group.empty())
    group = binary == nullptr
                ? "probe"
                : probe_identifier(formatted(
                      "probe_{}", base_name(path).substr(0, base_name(path).find_first_of("-."))));
  std::vector<LastingProbe> probes;
  for (const auto& [function, places] :
       binary != nullptr ? places_in_binary(*binary, definition.point, definition.on_return)
                         : places_in_kernel(definition.point)) {
    const std::string event = definition.event.empty()
                                  ? probe_identifier(function.substr(0, function.find('+')))
                                  : std::string(definition.event);
    LastingProbe& probe = probes.emplace_back(LastingProbe{
        free_name(formatted("{}:{}{}", group, event, definition.on_return ? "__return" : ""),
                  checks_names),
        binary != nullptr ? ProbeList::Of::programs : ProbeList::Of::kernel});
    for (const std::string& place : places)
      probe.sites.push_back({definition.on_return, place, definition.fields});
    probe.description = probe_description(function, probe.sites[0], path);
  }
  return probes;
}

void LastingProbes::add(std::span<const LastingProbe> probes) {
  if (probes.empty()) return;
  ProbeList list(tracefs_, probes[0].kind);
  RunProbes::remove_abandoned(tracefs_);
  for (size_t added = 0; added < probes.size(); ++added) {
    try {
      list.add(probes[added].tracepoint, probes[added].sites);
    } catch (const Error&) {
      for (const LastingProbe& probe : probes.first(added)) list.remove(probe.tracepoint);
      throw;
    }
  }
}

std::string LastingProbes::describe(const ProbeSite& site, ProbeList::Of kind) {
  const std::string_view place = site.place;
  if (kind == ProbeList::Of::kernel)
    return probe_description(place.ends_with("+0") ? place.substr(0, place.size() - 2) : place,
                             site, "");
  const std::string_view path = place.substr(0, place.rfind(':'));
  std::string_view rest = place.substr(std::min(path.size() + 1, place.size()));
  const FileOffset offset{parse_number(take_until(rest, '(')).value_or(0)};
  try {
    const ProbedBinary& binary = binaries_.find(path);
    if (const auto address = binary.file().address_of(offset))
      return probe_description(describe_address(binary, *address), site, path);
  } catch (const Error&) {
    return probe_description(prefixed_hex(raw(offset)), site,
                             formatted("{}, which cannot be read", path));
  }
  return probe_description(prefixed_hex(raw(offset)), site, path);
}

std::vector<LastingProbe> LastingProbes::list(std::string_view filter) {
  if (const auto obstacle = tracefs_.obstacle()) throw Error(*obstacle);
  RunProbes::remove_abandoned(tracefs_);
  std::map<std::string, LastingProbe> found;
  for (const ProbeList::Of kind : {ProbeList::Of::kernel, ProbeList::Of::programs}) {
    for (const auto& [tracepoint, site] : ProbeList::read(tracefs_, kind)) {
      const bool names_group = filter.find(':') != std::string_view::npos;
      if (RunProbes::is_of_run(tracepoint) ||
          !passes_probe_filter(
              filter, names_group ? tracepoint : tracepoint.substr(tracepoint.find(':') + 1)))
        continue;
      LastingProbe& probe =
          found.try_emplace(tracepoint, LastingProbe{tracepoint, kind}).first->second;
      if (probe.sites.empty()) probe.description = describe(site, kind);
      probe.sites.push_back(site);
    }
  }
  std::vector<LastingProbe> probes;
  probes.reserve(found.size());
  for (auto& [tracepoint, probe] : found) probes.push_back(std::move(probe));
  return probes;
}

void LastingProbes::remove(const LastingProbe& probe) {
  if (const int error = ProbeList(tracefs_, probe.kind).remove(probe.tracepoint); error != 0)
    throw system_error(formatted("cannot delete {}", probe.tracepoint), error,
                       error == EBUSY ? "Stop the program that is using it." : "");
}

}  // namespace reperf
