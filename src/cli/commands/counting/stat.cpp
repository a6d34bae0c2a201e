#include <array>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "capture/counting/count_writer.h"
#include "cli/commands/commands.h"
#include "cli/commands/counting/stat_output.h"
#include "cli/commands/counting/stat_report.h"
#include "cli/commands/counting/stat_runs.h"
#include "cli/shared/console/console.h"
#include "cli/shared/console/persona.h"
#include "cli/shared/running/run_outcome.h"
#include "cli/shared/running/target_options.h"
#include "kernel/machine/smi_freeze.h"
#include "kernel/machine/topology.h"

namespace reperf {
namespace {

constexpr std::string_view kPerfOnlyStatOptions = "b,bpf-prog bpf-attr-map record-tpebs tpebs-mode";

/// What -d, -dd and -ddd add.
constexpr auto kDetailedEvents = std::to_array<std::string_view>({
    "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
    "L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
    "L1-dcache-prefetches,L1-dcache-prefetch-misses",
});

OptionTable stat_options(StatRequest& request, Schedule& schedule) {
  return {
      {"d,detailed", Takes::nothing, "", "Add cache events; up to three times for more",
       [&](std::string_view) { ++request.detail; }},
      flag("n,null", "Count nothing, only measure time", request.no_events),
      number_option("r,repeat", "N", "Run N times and show means; 0: until interrupted",
                    request.repeat),
      flag("table", "With -r, also show each run's time", request.lists_runs),
      flag("S,sync", "Write dirty pages to disk before each run, uncounted", request.syncs),
      text_option("pre", "COMMAND", "Run this in the shell before each run, uncounted",
                  request.before),
      text_option("post", "COMMAND", "Run this in the shell after each run, uncounted",
                  request.after),
      number_option("I,interval-print", "MS", "Print the counts of every interval",
                    request.counting.interval, 1),
      number_option("interval-count", "N", "Stop after N intervals",
                    request.counting.interval_count, 1),
      number_option("timeout", "MS", "Stop after this long", schedule.timeout, 1),
      flag("affinity", "Read each CPU's events from that CPU (default; --no-affinity)",
           request.counting.counters.moves_to_cpus),
      without_effect("bpf-counters", "Has no effect: reperf counts the same without BPF"),
      {"iostat", Takes::attached_value, "PORTS",
       "Show the traffic of a Xeon's PCIe root ports: of all, or of those that =list shows",
       [&](std::string_view ports) { request.port_choice = ports; }},
  };
}

void add_default_events(TargetOptions& targets, const Target& target) {
  std::string list = formatted("{},context-switches,cpu-migrations,page-faults,cycles",
                               target.is_cpu_wide() ? "cpu-clock" : "task-clock");
  for (const Pmu* core : targets.sources().pmus.matching("cpu")) {
    for (const std::string_view stalls : {"stalled-cycles-frontend", "stalled-cycles-backend"}) {
      if (core->find_alias(stalls)) list += formatted(",{}", stalls);
    }
  }
  targets.add_events(list + ",instructions,branches,branch-misses");
}

void choose_events(StatRequest& request, TargetOptions& targets, const Notify& notify) {
  StatFigures& figures = *request.figures;
  if (request.ports) {
    request.counting.events = request.ports->events(targets.sources());
    return;
  }
  if (request.no_events) {
    if (targets.names_events() || request.detail > 0 || figures.any())
      throw Error("-n counts nothing, but events are named", "Leave out one or the other.");
    return;
  }
  if (!targets.names_events() && !figures.any())
    add_default_events(targets, request.counting.target);
  for (size_t level = 0; level < std::min(request.detail, kDetailedEvents.size()); ++level)
    targets.add_events(kDetailedEvents[level]);
  figures.add_events(targets, request.counting.target, notify);
  request.counting.events = targets.events();
  figures.settle_events(request.counting.events, targets.sources());
  request.arrangement.apply(request.counting.events, targets.sources().pmus);
}

void find_ports(StatRequest& request, const TargetOptions& targets, const StatOutput& output) {
  if (targets.names_events() || request.figures->any() || request.detail > 0 || request.no_events ||
      request.recording || targets.named_target().cpus ||
      output.aggregation() != Aggregation::global) {
    throw Error("--iostat has events and rows of its own",
                "Leave out record, -e, -M, -d, -n, -C, -A and the --per options.");
  }
  const std::string choice = request.port_choice.value_or("");
  request.ports.emplace(is_one_of(choice, "list default") ? "" : choice, targets.sources().pmus);
}

void settle_target(StatRequest& request, Aggregation aggregation) {
  Target& target = request.counting.target;
  if (request.counting.interval_count != 0 && !request.counting.interval)
    throw Error("--interval-count needs intervals", "Add -I MS.");
  if (request.repeat != 1 && request.counting.interval)
    throw Error("-r averages whole runs, so it cannot go with -I", "Use one of them.");
  if (request.repeat != 1 && target.command.empty())
    throw Error("-r needs a command to repeat", "Add one, such as 'sleep 1'.");
  if (request.lists_runs && request.repeat < 2)
    throw Error("--table compares repeated runs", "Add -r N, with N at least 2.");
  if (const CpuList online = target.cpus ? Topology().online() : CpuList();
      target.cpus && intersect(*target.cpus, online).empty()) {
    throw Error(formatted("none of the CPUs {} is online", format_cpu_list(*target.cpus)),
                formatted("{}The online CPUs are {}.", persona().offline_cpus_sentence,
                          format_cpu_list(online)));
  }
  if (aggregation == Aggregation::thread) {
    request.counting.name_threads = true;
    target.every_thread = target.is_cpu_wide();
  } else if (aggregation != Aggregation::global && !target.is_cpu_wide() && !target.cpus) {
    if (target.is_command())
      throw Error("rows for CPUs, cores, sockets or nodes need counts for each CPU",
                  "Add -a or -C.");
    target.cpus = Topology().online();
  }
}

StatConfig prepare_recording(StatRequest& request, const StatOutput& output) {
  if (request.repeat != 1) throw Error("a file of counts holds one run", "Leave out -r.");
  if (request.no_events) throw Error("with -n there are no counts to keep", "Leave it out.");
  request.counting.name_threads = true;
  StatConfig config = output.config();
  config.interval_millis = request.counting.interval.value_or(Milliseconds(0)).count();
  return config;
}

int run_stat(StatRequest& request, TargetOptions& targets, StatOutput& output,
             const Invocation& call) {
  CountingOptions& counting = request.counting;
  if (request.port_choice) find_ports(request, targets, output);
  if (request.ports && request.port_choice == "list") {
    print(request.ports->listing());
    return 0;
  }
  const bool whole_machine_implied = request.ports || counting.interval ||
                                     targets.schedule().timeout ||
                                     output.aggregation() != Aggregation::global;
  counting.target = targets.target(call.operands, whole_machine_implied, "stat");
  if (request.ports) counting.target.all_cpus = true;
  std::optional<SmiFreeze> freeze;
  if (request.figures->wants_smi_cost()) freeze.emplace();
  Notify print_comment;
  if (!output.is_quiet() && (targets.verbose() || !output.notes_would_intrude()))
    print_comment = [](std::string_view note) { print_status(formatted("# {}\n", note)); };
  choose_events(request, targets, print_comment);
  settle_target(request, output.aggregation());
  output.settle_places([] { return Topology().sharing(); });
  counting.counters.opening = targets.opening();
  if (output.is_quiet()) counting.counters.opening.warn = nullptr;
  counting.counters.jobs = targets.jobs();
  // The reader at the other end of the pipe prints them.
  if (request.recording == "-") output.print_no_tables();
  if (request.figures->stand_alone() || request.ports) output.prefer_metrics_only();
  if (request.lists_runs) output.list_runs();
  output.open(counting.interval.has_value());

  RunOutcome outcome;
  {
    RunEnvironment environment(targets.schedule(), [&](std::string_view note) {
      if (!output.is_quiet()) print_status(formatted("{}\n", note));
    });
    if (request.recording) environment.reserve_for_recording(*request.recording);
    std::optional<CountWriter> writer;
    if (request.recording)
      writer.emplace(*request.recording, prepare_recording(request, output), targets.sources(),
                     provenance(call.command_line));
    outcome = count_and_print(request, targets.sources(), environment, output,
                              writer ? &*writer : nullptr, print_comment);
  }
  return conclude_run(outcome, counting.target);
}

/// Turns `stat` into `stat record`, whose -o names the recording and not the text.
Command stat_record_command(Command command, StatRequest& request) {
  request.recording = "perf.data";
  command.usage = "[OPTIONS] [--] [COMMAND...]";
  command.description =
      "Counts events as 'reperf stat' does, and keeps the counts for 'reperf stat report'.";
  command.options = OptionTable{text_option("o,output", "FILE",
                                            "Where to keep the counts, or - (default: perf.data)",
                                            request.recording)} +
                    without(std::move(command.options), "output");
  return command;
}

}  // namespace

Command stat_command(const KvmContext& context) {
  const auto request = std::make_shared<StatRequest>();
  const auto targets = std::make_shared<TargetOptions>(context.verbose);
  const auto output = std::make_shared<StatOutput>();
  const auto counting = [=]() -> Command {
    return {
        .usage = "[record|report] [OPTIONS] [--] [COMMAND...]",
        .description =
            "Counts events for a command, running threads or whole CPUs.\n"
            "With another target, the command only times the run.\n"
            "'stat record' also keeps the counts in the file that its -o names (default: "
            "perf.data),\n"
            "and 'stat report' shows them again.",
        .options =
            noting_use(targets->event_options() + stat_options(*request, targets->schedule()) +
                           request->arrangement.options() + request->figures->counting_options(),
                       request->shapes_counting) +
            request->figures->options() + output->options() +
            noting_use(targets->target_options(), request->shapes_counting),
        .refused = kPerfOnlyStatOptions,
        .operands = Operands::trailing,
        .run = [=](const Invocation& call) { return run_stat(*request, *targets, *output, call); }};
  };
  const auto record = [=] { return stat_record_command(counting(), *request); };
  const auto report = [=] {
    if (request->shapes_counting)
      throw Error("stat report counts nothing, so it has no use for events or targets",
                  "Leave out those options. To count a program named report, put -- before it.");
    return stat_report_command(output, request->figures);
  };
  Command command = counting();
  command.subcommands = {{"record", "Count events, and keep the counts", record, true, true},
                         {"report", "Show the counts that stat record kept", report, true, true}};
  return command;
}

}  // namespace reperf
