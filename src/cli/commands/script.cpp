#include "cli/shared/input_options.h"
#include "cli/syntax/commands.h"
#include "output/script/script_json.h"
#include "output/script/script_text.h"
#include "output/text/header_text.h"

namespace reperf {
namespace {

constexpr std::string_view kPerfOnlyScriptOptions =
    "a,all-cpus g,gen-script I,show-info l,list L,Latency s,script v,verbose addr-range "
    "call-ret-trace call-trace debug-mode deltatime no-demangle demangle-kernel dlarg dlfilter "
    "dump-unsorted-raw-trace full-source-path graph-function guest-code "
    "insn-trace itrace list-dlfilters max-blocks per-event-dump "
    "reltime show-bpf-events show-kernel-path "
    "show-on-off-events show-round-events show-text-poke-events stitch-lbr stop-bt switch-off "
    "switch-on xed";

/// Of perf's scripts there is only the one that other tools call.
int run_script_report(const Arguments& arguments) {
  if (arguments.empty() || arguments[0] != "gecko")
    throw Error("reperf does not run perf's scripts, and of their reports it has only gecko",
                "Read 'reperf script --json', or see 'reperf export --help'.");
  Arguments words{"--format=firefox", "-o", "gecko_profile.json"};
  for (const std::string& word : std::span(arguments).subspan(1)) {
    constexpr std::string_view kSave = "--save-only";
    if (word != "--")
      words.push_back(word.starts_with(kSave) ? "--output" + word.substr(kSave.size()) : word);
  }
  return run_export(words);
}

OptionTable script_options(ScriptOptions& options) {
  return {
      valued("F,fields", "FIELDS", "The fields to print, or changes to them such as +pid,-period",
             [&](std::string_view list) { options.fields.apply(list); }),
      flag("ns", "Print times to the nanosecond", options.nanoseconds),
      flag("show-mmap-events", "Also print mappings", options.show_mmap_events),
      flag("show-task-events", "Also print forks, exits and changes of name",
           options.show_task_events),
      flag("show-switch-events", "Also print context switches", options.show_switch_events),
      flag("show-namespace-events", "Also print tasks' namespaces", options.show_namespace_events),
      flag("show-cgroup-events", "Also print new cgroups", options.show_cgroup_events),
      flag("show-lost-events", "Also print where records were lost", options.show_lost_events),
  };
}

}  // namespace

int run_script(const Arguments& arguments) {
  if (!arguments.empty() && abbreviates(arguments[0], "report"))
    return run_script_report({arguments.begin() + 1, arguments.end()});
  InputOptions input;
  ScriptOptions options;
  bool json = false;
  bool shapes_text = false;
  parse_only_options({"script", "[OPTIONS]", "Lists a recording's samples in time order.",
                      input.input_options() + input.header_options() +
                          noting_use(script_options(options), shapes_text) +
                          OptionTable{flag("G,hide-call-graph", "Print only the sampled address",
                                           options.call_chains, false),
                                      flag("json", "Print each sample as a line of JSON", json)} +
                          input.analysis_options(),
                      kPerfOnlyScriptOptions},
                     arguments);
  if (json && (shapes_text || input.shows_header()))
    throw Error("--json has its own fields, and only samples",
                "Leave out -F, --ns, --header and the --show options.");
  Recording recording = input.open();
  if (input.show_header(recording)) return 0;
  if (input.dumps()) return input.dump(std::move(recording));
  options.filter = input.filter(recording);
  options.chains = input.chains();
  const bool needs_symbols = options.needs_symbols(recording.events);
  const auto session = input.start(std::move(recording), needs_symbols, true);
  json ? write_script_json(print, *session, {options.filter, options.chains, options.call_chains})
       : write_script(print, *session, options);
  input.end_progress();
  if (const std::string losses = describe_losses(session->counts()); !losses.empty())
    print_note(losses);
  return input.conclude(*session);
}

}  // namespace reperf
