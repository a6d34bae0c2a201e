#include "cli/commands/views/script.h"
#include "cli/commands/commands.h"
#include "cli/commands/views/export.h"
#include "cli/shared/input_options.h"
#include "output/script/script_json.h"
#include "output/script/script_text.h"

namespace reperf {
namespace {

constexpr std::string_view kPerfOnlyScriptOptions =
    "a,all-cpus g,gen-script l,list L,Latency s,script addr-range "
    "call-ret-trace call-trace debug-mode deltatime dlarg dlfilter "
    "dump-unsorted-raw-trace graph-function guest-code "
    "insn-trace itrace list-dlfilters max-blocks per-event-dump "
    "reltime show-bpf-events show-kernel-path "
    "show-round-events show-text-poke-events stop-bt "
    "xed";

struct ScriptRequest {
  ScriptOptions options;
  bool json = false;
  bool shapes_text = false;
};

Command gecko_command() {
  const auto input = std::make_shared<InputOptions>();
  const auto request = std::make_shared<ExportRequest>(
      ExportRequest{.format = ExportFormat::firefox, .output = "gecko_profile.json"});
  return {
      .description =
          "Writes a profile for the Firefox Profiler, as 'reperf export --format firefox' does.",
      .options =
          input->input_options() +
          OptionTable{
              text_option("o,output", "FILE", "Where to write (default: gecko_profile.json)",
                          request->output),
              text_option("save-only", "FILE", "The same", request->output),
              text_option("e,event", "EVENT", "The event (default: the first)", request->event),
              request->disclosure.arguments_option()} +
          input->analysis_options(),
      .run = [=](const Invocation&) { return run_export(*input, *request); }};
}

/// Of perf's scripts there is only the one that other tools call.
Command script_report_command() {
  return {.usage = "gecko [OPTIONS]",
          .description = "Stands in for perf's script gecko.",
          .operands = Operands::trailing,
          .subcommands = {{"gecko", "Write a profile for the Firefox Profiler", gecko_command}},
          .run = [](const Invocation&) -> int {
            throw Error(
                "reperf does not run perf's scripts, and of their reports it has only gecko",
                "Read 'reperf script --json', or see 'reperf export --help'.");
          }};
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

int run_script(InputOptions& input, ScriptRequest& request) {
  auto& [options, json, shapes_text] = request;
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
  (json ? write_script_json : write_script)(print, *session, options);
  options.filter.check_vms(session->recording(), session->history());
  return input.conclude(*session);
}

}  // namespace

Command script_command() { return script_command(std::make_shared<InputOptions>()); }

Command script_command(const std::shared_ptr<InputOptions>& input) {
  const auto request = std::make_shared<ScriptRequest>();
  return {
      .description = "Lists a recording's samples in time order.",
      .options = input->input_options() + input->header_options() +
                 noting_use(script_options(request->options), request->shapes_text) +
                 OptionTable{flag("G,hide-call-graph", "Print only the sampled address",
                                  request->options.call_chains, false),
                             flag("json", "Print each sample as a line of JSON", request->json)} +
                 without(input->analysis_options(), "raw-chains raw-addresses"),
      .refused = kPerfOnlyScriptOptions,
      .subcommands = {{"report", "Stand in for perf's script gecko", script_report_command, true}},
      .run = [=](const Invocation&) { return run_script(*input, *request); }};
}

}  // namespace reperf
