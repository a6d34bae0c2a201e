#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "capture/probes/lasting_probes.h"
#include "cli/commands/commands.h"
#include "cli/shared/console/console.h"

namespace reperf {
namespace {

struct ProbeRequest {
  LastingProbes::Options options;
  Arguments additions;
  Arguments deletions;
  Arguments definitions;
  std::optional<std::string> list;
  std::optional<std::string> functions;
  std::optional<std::string> filter;
  bool dry_run = false;
  bool quiet = false;
  bool verbose = false;
  bool demangles = true;
};

std::string probe_lines(std::span<const LastingProbe> probes) {
  std::string text;
  for (const LastingProbe& probe : probes) {
    text +=
        formatted("  {:<20} (on {}{})\n", probe.tracepoint, probe.description,
                  probe.sites.size() > 1 ? formatted(", at {} places", probe.sites.size()) : "");
  }
  return text;
}

std::string probe_definitions(std::span<const LastingProbe> probes) {
  std::string text;
  for (const LastingProbe& probe : probes) {
    for (const ProbeSite& site : probe.sites) text += probe_definition(probe.tracepoint, site);
  }
  return text;
}

void list_probe_functions(LastingProbes& probes, const ProbeRequest& request) {
  std::string filter = request.filter.value_or(request.functions.value_or(""));
  if (filter.empty()) filter = "!_*";
  std::string text;
  for (const std::string& name : probes.functions(request.demangles)) {
    if (passes_probe_filter(filter, name)) text += name + '\n';
  }
  print(text);
}

void delete_probes(LastingProbes& probes, const ProbeRequest& request) {
  for (const std::string& filter : request.deletions) {
    const std::vector<LastingProbe> found = probes.list(filter);
    // Deleting before adding is the way to replace a probe, whether or not it is there yet.
    if (found.empty() && request.additions.empty())
      throw Error(formatted("no probe matches '{}'", printable(filter)),
                  "'reperf probe -l' lists them.");
    for (const LastingProbe& probe : found) {
      if (!request.dry_run) probes.remove(probe);
      if (!request.quiet)
        print_status(formatted("{} event: {}\n", request.dry_run ? "Would remove" : "Removed",
                               probe.tracepoint));
    }
  }
}

std::vector<LastingProbe> plan_probes(LastingProbes& probes, const Arguments& definitions,
                                      bool checks_names) {
  std::vector<LastingProbe> planned;
  for (const std::string& definition : definitions) {
    for (LastingProbe& probe : probes.plan(definition, checks_names))
      planned.push_back(std::move(probe));
  }
  return planned;
}

void add_probes(LastingProbes& probes, const ProbeRequest& request) {
  const auto planned =
      plan_probes(probes, request.additions, !request.dry_run || request.deletions.empty());
  if (request.verbose) print_status(probe_definitions(planned));
  if (!request.dry_run) probes.add(planned);
  if (request.quiet || planned.empty()) return;
  print_status(formatted("{} new event{}:\n{}", request.dry_run ? "Would add" : "Added",
                         planned.size() > 1 ? "s" : "", probe_lines(planned)));
  if (!request.dry_run)
    print_status(
        formatted("\nTo use it: reperf record -e {} -- COMMAND\n", planned.back().tracepoint));
}

int run_probe(ProbeRequest& request, const Arguments& operands) {
  if (operands.size() == 1 && request.functions && request.functions->empty()) {
    request.functions = operands[0];
  } else if (!operands.empty()) {
    request.additions.push_back(join(operands, " "));
  }
  const bool changes = !request.additions.empty() || !request.deletions.empty();
  const std::array asked{changes, request.list.has_value(), request.functions.has_value(),
                         !request.definitions.empty()};
  if (std::ranges::count(asked, true) != 1)
    throw Error("probe does one thing at a time",
                "Name a function to add, or use one of -d, -l, -F and -D.");
  if (request.filter && !request.functions)
    throw Error("--filter chooses among the functions of -F", "Add -F, or leave it out.");
  if (request.options.binary && request.options.module)
    throw Error("-x and -m exclude each other", "Use one of them.");
  LastingProbes probes(request.options);
  if (request.list) print(probe_lines(probes.list(request.list->empty() ? "*" : *request.list)));
  if (request.functions) list_probe_functions(probes, request);
  print(probe_definitions(plan_probes(probes, request.definitions, false)));
  delete_probes(probes, request);
  add_probes(probes, request);
  return 0;
}

}  // namespace

Command probe_command() {
  const auto request = std::make_shared<ProbeRequest>();
  const auto set = [](std::optional<std::string>& target) {
    return [&target](std::string_view text) { target = text; };
  };
  return {
      .usage = "[OPTIONS] [[[GROUP:]EVENT=]FUNCTION[+OFFSET|%return] [[NAME=]ARGUMENT...]]",
      .description =
          "Adds a tracepoint on a function of the kernel, or with -x of a program or library. It "
          "stays\n"
          "until it is deleted. For one run, -e uprobe:BINARY:FUNCTION needs no such step.",
      .options = {repeated_option("a,add", "PROBE", "Add this probe; may be repeated",
                                  request->additions),
                  repeated_option("d,del", "[GROUP:]EVENT", "Delete the probes that match",
                                  request->deletions),
                  {"l,list", Takes::value_if_any, "[GROUP:]EVENT",
                   "List the probes, or those that match", set(request->list)},
                  {"F,funcs", Takes::value_if_any, "FILTER",
                   "List the functions that can be probed (default: !_*)", set(request->functions)},
                  text_option("filter", "FILTER", "Patterns for -F, with !, & and |",
                              request->filter),
                  repeated_option("D,definition", "PROBE",
                                  "Only print the probe's lines for tracefs", request->definitions),
                  text_option("x,exec", "BINARY", "A program or library, by its path or name",
                              request->options.binary),
                  text_option("m,module", "NAME", "A loaded module of the kernel",
                              request->options.module),
                  flag("f,force", "Number an event whose name is taken",
                       request->options.numbers_duplicates),
                  flag("n,dry-run", "Say what would be done", request->dry_run),
                  flag("demangle", "Show C++ and Rust names in -F (default; --no-demangle)",
                       request->demangles),
                  flag("q,quiet", "Print only errors", request->quiet),
                  flag("v,verbose", "Show what is written to tracefs", request->verbose)},
      .refused =
          "L,line V,vars k,vmlinux s,source bootconfig cache demangle-kernel externs max-probes "
          "no-inlines range symfs target-ns",
      .operands = Operands::mixed,
      .run = [=](const Invocation& call) { return run_probe(*request, call.operands); }};
}

}  // namespace reperf
