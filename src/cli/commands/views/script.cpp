#include "cli/commands/views/script.h"
#include "base/strings/formatted.h"
#include "cli/commands/commands.h"
#include "cli/commands/views/event_dumps.h"
#include "cli/commands/views/export.h"
#include "cli/shared/input/input_options.h"
#include "cli/shared/input/unused_options.h"
#include "output/script/counts_script.h"
#include "output/script/script_json.h"
#include "output/script/script_text.h"
#include "reading/session/tallies/order_check.h"

namespace reperf {
namespace {

constexpr std::string_view kPerfOnlyScriptOptions =
    "g,gen-script s,script call-ret-trace call-trace dlarg dlfilter graph-function guest-code "
    "insn-trace itrace list-dlfilters xed";

constexpr u64 kMostLateSamplesShown = 100;

struct ScriptRequest {
  ScriptOptions options;
  u64 address_range = 0;
  bool json = false;
  bool per_event = false;
  bool checks_order = false;
  bool dumps = false;
  bool lists_scripts = false;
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

Option time_base_option(std::string_view name, std::string_view help, TimeBase base,
                        TimeBase& target) {
  return {name, Takes::nothing, "", std::string(help), [base, &target](std::string_view) {
            if (target != TimeBase::clock && target != base)
              throw Error("times have only one base", "Give either --reltime or --deltatime.");
            target = base;
          }};
}

OptionTable script_text_options(ScriptRequest& request) {
  ScriptOptions& options = request.options;
  return {
      valued("F,fields", "FIELDS", "The fields to print, or changes to them such as +pid,-period",
             [&](std::string_view list) { options.fields.apply(list); }),
      flag("ns", "Print times to the nanosecond", options.nanoseconds),
      time_base_option("reltime", "Count times from the first line", TimeBase::first_line,
                       options.time_base),
      time_base_option("deltatime", "Count each time from the line before", TimeBase::previous_line,
                       options.time_base),
      flag("L,Latency", "Print names and CPUs in narrow columns", options.latency_format),
      flag("show-kernel-path", "Print the path of the kernel's image, if there is one",
           options.show_kernel_path),
      names_option("stop-bt", "End call chains at these functions", options.last_functions),
      flag("merge-callchains",
           "Join deferred user chains to their samples (default; --no-merge-callchains)",
           options.merges_chains),
      number_option("max-blocks", "N", "With -F brstackinsn, only the last N blocks of code",
                    options.most_blocks),
      flag("per-event-dump", "Write each event's samples to RECORDING.EVENT.dump",
           request.per_event),
      flag("show-mmap-events", "Also print mappings", options.show_mmap_events),
      flag("show-task-events", "Also print forks, exits and changes of name",
           options.show_task_events),
      flag("show-switch-events", "Also print context switches", options.show_switch_events),
      flag("show-namespace-events", "Also print tasks' namespaces", options.show_namespace_events),
      flag("show-cgroup-events", "Also print new cgroups", options.show_cgroup_events),
      flag("show-lost-events", "Also print where records were lost", options.show_lost_events),
      flag("show-bpf-events", "Also print BPF programs as they come and go",
           options.show_bpf_events),
      flag("show-text-poke-events", "Also print changes to the kernel's code",
           options.show_text_poke_events),
      flag("show-round-events", "Also print the ends of rounds, and all in the file's order",
           options.show_round_events),
  };
}

OptionTable script_mode_options(ScriptRequest& request) {
  return {
      flag("G,hide-call-graph", "Print only the sampled address", request.options.call_chains,
           false),
      flag("json", "Print each sample as a line of JSON", request.json),
      flag("debug-mode", "Only check the order of the samples, and count losses",
           request.checks_order),
      flag("dump-unsorted-raw-trace", "The same as -D, which keeps the file's order too",
           request.dumps),
      flag("l,list", "List the scripts of perf's that 'script report' stands in for",
           request.lists_scripts),
      without_effect("a,all-cpus", "List the samples of all CPUs, as is done anyway without -C"),
      number_option("addr-range", "BYTES", "Let each address given to -S stand for this many",
                    request.address_range, 1, ~u64{0}),
  };
}

/// In perf's script -d is --debug-mode, and in its report --dsos. Here it is both.
OptionTable sharing_letter_d(OptionTable filters, bool& checks_order) {
  const auto binaries = option_named(filters, "dsos").apply;
  return without_letters(std::move(filters), "d") +
         OptionTable{{"d", Takes::value_if_any, "NAMES", "--dsos; without names, --debug-mode",
                      [binaries, &checks_order](std::string_view names) {
                        names.empty() ? void(checks_order = true) : binaries(names);
                      }}};
}

int check_order(InputOptions& input, Recording recording) {
  const auto session = input.start(std::move(recording), false, true);
  u64 late = 0;
  find_late_samples(*session, [&](Timestamp time, Timestamp passed) {
    if (++late > kMostLateSamplesShown) return;
    print_status(formatted("The sample at {} ns comes after the rounds up to {} ns have ended.\n",
                           raw(time), raw(passed)));
  });
  const int status = input.conclude(*session);
  print_status(formatted("Misordered timestamps: {}\n", late));
  return status;
}

int list_counts(InputOptions& input, const ScriptRequest& request, Recording recording) {
  const SampleFilter filter = input.filter(recording);
  if (request.shapes_text || filter.selects_places() || !filter.pids.empty() ||
      !filter.vms.empty()) {
    throw Error(formatted("'{}' holds counts, whose lines have fixed columns", recording.name),
                "Only --json, --cpu, --tid, --comms and --time apply to them. See also 'reperf "
                "stat report'.");
  }
  const auto session = input.start(std::move(recording), false, true);
  write_counts_script(print, *session, filter, request.json);
  return input.conclude(*session);
}

std::vector<std::string> write_by_event(Session& session, const ScriptOptions& options) {
  EventDumps dumps(session.recording());
  std::vector<std::string> warnings = write_script(
      print, session, options, [&](EventIndex event, std::string_view text, u64 samples) {
        dumps.write(event, text, samples);
      });
  find_recorded_vms(options.filter.vms, session);
  dumps.publish();
  return warnings;
}

int list_samples(InputOptions& input, ScriptRequest& request, Recording recording) {
  ScriptOptions& options = request.options;
  options.filter = input.filter(recording);
  options.addresses = AddressFilter(options.filter, std::max<u64>(request.address_range, 1));
  if (request.address_range != 0 && options.addresses.empty())
    throw Error("--addr-range needs an address", "Give it as in -S 0x401130 --addr-range 16.");
  if (options.most_blocks != 0 && !options.shows_any(kPathFields, recording.events))
    throw Error("--max-blocks limits a field that is not shown", "Add -F +brstackinsn.");
  options.chains = input.chains();
  // A line of an inlined function would make no sense under the name of the one that holds it.
  if (options.chains.inlines == Inlines::unwound &&
      options.shows_any({ScriptField::srcline}, recording.events))
    options.chains.inlines = Inlines::all;
  const bool needs_symbols = options.needs_symbols(recording.events);
  const auto session = input.start(std::move(recording), needs_symbols, true);
  std::vector<std::string> warnings;
  if (request.json) {
    write_script_json(print, *session, options);
  } else {
    warnings = request.per_event ? write_by_event(*session, options)
                                 : write_script(print, *session, options);
  }
  find_recorded_vms(options.filter.vms, *session);
  input.end_progress();
  for (const std::string& warning : warnings) print_note(warning);
  return input.conclude(*session);
}

int run_script(InputOptions& input, ScriptRequest& request, const Invocation& call) {
  if (request.lists_scripts) {
    print("gecko  Write a profile for the Firefox Profiler: reperf script report gecko\n");
    return 0;
  }
  if (request.json && (request.shapes_text || input.shows_header()))
    throw Error("--json has its own fields, and only samples",
                "Leave out -F, --header, the --show options and others that shape the text.");
  Recording recording = input.open();
  if (input.show_header(recording)) return 0;
  if (input.dumps() || request.dumps) {
    note_unused_by_dump(call.typed_options(), "dump-raw-trace dump-unsorted-raw-trace all-cpus");
    return input.dump(std::move(recording));
  }
  if (request.checks_order) {
    note_unused_but(call.typed_options(), "debug-mode d all-cpus", "a check of all samples' order");
    return check_order(input, std::move(recording));
  }
  if (recording.features.has(Feature::stat))
    return list_counts(input, request, std::move(recording));
  return list_samples(input, request, std::move(recording));
}

}  // namespace

Command script_command() { return script_command(std::make_shared<InputOptions>()); }

Command script_command(const std::shared_ptr<InputOptions>& input) {
  const auto request = std::make_shared<ScriptRequest>();
  return {
      .description = "Lists a recording's samples in time order, or the counts of 'stat record'.",
      .options = input->input_options() + input->header_options() +
                 noting_use(script_text_options(*request), request->shapes_text) +
                 script_mode_options(*request) +
                 sharing_letter_d(without(input->analysis_options(), "raw-chains raw-addresses"),
                                  request->checks_order),
      .refused = kPerfOnlyScriptOptions,
      .subcommands = {{"report", "Stand in for perf's script gecko", script_report_command, true}},
      .run = [=](const Invocation& call) { return run_script(*input, *request, call); }};
}

}  // namespace reperf
