#include <fcntl.h>
#include <unistd.h>
#include "base/files/destination.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/commands/commands.h"
#include "cli/commands/recording/record.h"
#include "cli/commands/tracing/trace_events.h"
#include "cli/commands/tracing/trace_request.h"
#include "cli/shared/console/console.h"
#include "cli/shared/console/persona.h"
#include "cli/shared/export/output_guard.h"
#include "cli/shared/input/input_options.h"
#include "cli/shared/running/run_outcome.h"
#include "kernel/machine/running_kernel.h"
#include "live/live_loop.h"
#include "output/syscalls/summary_text.h"
#include "output/syscalls/tracer.h"

namespace reperf {
namespace {

constexpr std::string_view kPerfOnlyTraceOptions =
    "bitmask-list force-btf map-dump print-sample tool_stats";

/// How long a quiet target's lines may wait in the rings.
constexpr Milliseconds kTraceLatency{100};

/// Where the lines and the summary go. A file is written as they come, so that it can be followed.
class TraceOutput {
 public:
  TraceOutput(const std::optional<std::string>& path, const std::vector<std::string>& recordings) {
    if (!path) return;
    const mode_t mode = guard_output(*path, recordings, EarlierOutput::kept_as_old);
    name_ = formatted("'{}'", printable(*path));
    if (*path == "-") {
      file_ = duplicate(STDOUT_FILENO);
      return;
    }
    const Destination destination = find_destination(*path);
    if (destination.kind != Destination::Kind::file) {
      file_ = open_directly(destination);
      return;
    }
    const char* const file = destination.path.c_str();
    // As in perf, an earlier file is kept unless it is empty.
    if (destination.existing &&
        (destination.existing->st_size > 0 ? ::rename(file, (destination.path + ".old").c_str())
                                           : ::unlink(file)) != 0)
      throw cannot_write(*path, errno);
    file_.reset(::open(file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (!file_) throw cannot_write(*path, errno);
  }

  [[nodiscard]] int fd() const { return file_ ? file_.get() : STDERR_FILENO; }
  void write(std::string_view text) const { write_output(fd(), name_, text); }
  [[nodiscard]] Sink sink() const {
    return [this](std::string_view text) { write(text); };
  }

  void write_summary(const CallSummary& summary, const TraceRequest& request) const {
    if (!request.json)
      return write(call_summary_text(summary, {.lists_errors = request.lists_errors,
                                               .percentiles = persona().adds_call_percentiles}));
    file_ ? write(call_summary_json(summary)) : print(call_summary_json(summary));
  }

 private:
  UniqueFd file_;
  std::string name_ = "standard error";
};

CallFilter call_filter(const TraceRequest& request, const SyscallCatalog& catalog) {
  CallFilter filter{.calls = CallSelection(catalog, request.call_lists),
                    .hidden = request.hidden,
                    .least_nanos = request.least_nanos,
                    .only_failures = request.only_failures};
  if (!request.traces_calls()) filter.calls.clear();
  return filter;
}

TracerOptions tracer_options(const TraceRequest& request, bool sees_all_descriptors) {
  TracerOptions options{request.lists(),
                        request.sums() ? std::optional(request.grouping) : std::nullopt,
                        sees_all_descriptors, request.style};
  options.style.shows_durations = request.traces_calls();
  options.style.hides_runtimes = request.sums_runtimes;
  for (const auto& [name, filter] : request.tracepoints) options.style.tracepoints.push_back(name);
  return options;
}

void end_trace(Tracer& tracer, const Session& session, const TraceRequest& request,
               const TraceOutput& output) {
  tracer.show_waiting();
  CallSummary summary = tracer.take_summary();
  for (ThreadCalls& thread : summary.threads) {
    if (const size_t most = request.most_summed_calls; most > 0 && most < thread.calls.size())
      thread.calls.resize(most);
  }
  if (request.sums()) output.write_summary(summary, request);
  if (session.counts().lost() == 0) return;
  print_note(formatted(
      "The buffers overflowed, and lost {}. {}A larger -m helps, as do fewer calls with -e.",
      counted(session.counts().lost(), "event"),
      request.sums() ? formatted("The summary also leaves out {} that a loss could have touched. ",
                                 counted(summary.voided_calls, "call"))
                     : ""));
}

int trace_recording(const TraceRequest& request, InputOptions& input,
                    const TargetOptions& targets) {
  const bool filters = std::ranges::any_of(request.tracepoints,
                                           [](const auto& named) { return !named.second.empty(); });
  if (!targets.names_only_tasks() || targets.named_target().inherit || request.pages != 0 ||
      request.sampling.synthesis.maps_timeout || filters)
    throw Error("-i reads a recording, so nothing can be run or watched",
                "Choose its threads with -p or -t, and leave out the rest.");
  input.set_jobs(targets.jobs());
  Recording recording = input.open();
  const bool has_chains = recording.events.samples(PERF_SAMPLE_CALLCHAIN);
  if (request.wants_chains() && !has_chains)
    throw Error(formatted("'{}' has no call chains", printable(recording.name)),
                "Record again with 'reperf trace record -g'.");
  const auto lacks = [&](std::string_view part) {
    return std::ranges::none_of(recording.events, [&](const RecordedEvent& event) {
      return event.name.find(part) != std::string::npos;
    });
  };
  if ((!request.faults.empty() && lacks("or-faults")) ||
      (request.sums_runtimes && lacks(kRuntimeTracepoint)))
    throw Error(formatted("'{}' lacks the events of --pf or --sched", printable(recording.name)),
                "Record again with -d -e major-faults/period=1/,minor-faults/period=1/, or with -e "
                "sched:sched_stat_runtime.");
  const SyscallCatalog catalog(recording.features.arch);
  CallFilter filter = call_filter(request, catalog);
  filter.pids = targets.named_target().pids;
  filter.tids = targets.named_target().tids;
  // Descriptors can be followed only in a recording by our `trace record`, which takes task_newtask
  // only if it sees every call that could change one.
  const std::vector<std::string>& words = recording.features.command_line;
  TracerOptions options =
      tracer_options(request, words.size() > 1 && words[0] == "reperf" && words[1] == "trace" &&
                                  !input.switches().any());
  options.style.shows_all_tracepoints =
      request.tracepoints.empty() && request.call_lists.empty() && !filter.judges_results();
  if (catalog.abis().native == SyscallAbi::unknown)
    print_note(
        formatted("reperf has no names for the system calls of '{}', so they are shown by number.",
                  printable(recording.features.arch)));

  const TraceOutput output(request.output, {input.path()});
  const auto session = input.start(std::move(recording), has_chains && request.lists(),
                                   request.lists() && !request.output);
  Tracer tracer(*session, catalog, std::move(filter), std::move(options), output.sink());
  tracer.consume();
  input.end_progress();
  end_trace(tracer, *session, request, output);
  input.note_losses_shown();
  return input.conclude(*session);
}

CaptureOptions trace_capture(const TraceRequest& request, TargetOptions& targets, Target target) {
  if (request.traces_calls()) targets.add_events(syscall_tracepoints(targets.sources().tracefs));
  for (const auto& [name, filter] : request.tracepoints) {
    targets.add_events(name);
    if (!filter.empty()) targets.add_filter(filter);
  }
  if (request.sums_runtimes) targets.add_events(kRuntimeTracepoint);
  SamplingOptions sampling = request.sampling;
  if (!request.faults.empty()) {
    targets.add_events(request.faults);
    sampling.extra_fields |= PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU;
  }
  if (request.wants_chains() && sampling.call_graph == CallGraph::none)
    sampling.call_graph = CallGraph::automatic;
  sampling.kernel_chains = request.style.kernel_frames || !request.tracepoints.empty();
  CaptureOptions capture = targets.capture(std::move(target), {}, sampling);
  for (const EventSpec& event : capture.events) {
    if (event.attr.type != PERF_TYPE_TRACEPOINT &&
        (event.attr.type != PERF_TYPE_SOFTWARE || request.faults.empty()))
      throw Error(
          formatted("'{}' is neither a system call nor a tracepoint", printable(event.name)),
          "Sample it with 'reperf record'.");
  }
  capture.target.sets_up_runtimes = request.wants_chains() && targets.sets_up_runtimes();
  set_ring_size(capture.sampler, request.pages, 0);
  return capture;
}

int trace_live(TraceRequest& request, const InputOptions& input, TargetOptions& targets,
               Arguments command) {
  const SwitchOptions& switches = input.switches();
  if (input.names_stack_symbols())
    throw Error("--symfs, --kallsyms and --vmlinux name the stacks of a recording",
                "Use them with -i, or leave them out.");
  const Target target = targets.target(std::move(command), true, "trace");
  // Each line that we write is a call, which would give another line.
  if (!target.is_command()) request.hidden.push_back(Pid{::getpid()});
  const SyscallCatalog catalog(system_names().machine);
  CallFilter filter = call_filter(request, catalog);
  CaptureOptions capture = trace_capture(request, targets, target);
  const bool follows =
      add_trace_events(capture,
                       {request.traces_calls() ? &filter.calls : nullptr, request.lists(),
                        request.hidden, targets.schedule().control.has_value()},
                       catalog, targets.sources());
  TracerOptions options = tracer_options(request, follows && !switches.any());
  options.style.shows_all_tracepoints = true;
  const bool has_one_thread =
      target.is_command() || (target.tids.size() == 1 && target.pids.empty() && !target.user);
  options.style.shows_threads = !has_one_thread || target.inherit.value_or(target.tids.empty());

  const TraceOutput output(request.output, {});
  RunEnvironment environment(targets.schedule(), print_note);
  LiveLoop loop(capture, targets.sources(), environment);
  Session session(loop.open(), {.wants_symbols = request.wants_chains(), .switches = switches});
  Tracer tracer(session, catalog, std::move(filter), std::move(options), output.sink());
  // Whoever watches a terminal wants to see the call in which a program hangs.
  const bool is_watched = ::isatty(output.fd()) != 0;
  loop.run(session, {.consume = [&] { tracer.consume(); },
                     .interval = request.lists() ? std::optional(kTraceLatency) : std::nullopt,
                     .tick =
                         [&] {
                           if (is_watched) tracer.show_waiting();
                         },
                     .take_input = [&] { return !tracer.is_full(); }});
  end_trace(tracer, session, request, output);
  if (request.wants_chains() || switches.any() || !request.faults.empty()) {
    for (const std::string& warning : session.warnings()) print_note(warning);
  }
  return conclude_watch(loop.finish(), target);
}

Command trace_record_command() {
  const auto adjust = [](RecordOptions& options) {
    if (options.sampling.frequency || options.sampling.period.value_or(1) != 1)
      throw Error("a trace needs every call", "Leave out -c and -F.");
    const SyscallCatalog catalog(system_names().machine);
    const CallSelection all(catalog, {});
    TraceEventRequest request{&all};
    if (!options.target.is_command()) request.hidden.push_back(Pid{::getpid()});
    request.may_pause =
        std::ranges::any_of(options.provenance.command_line,
                            [](const std::string& word) { return word.starts_with("--cont"); });
    add_trace_events(options, request, catalog, EventSources());
  };
  return preset_record_command(
      {}, {.events = syscall_tracepoints,
           .name = "trace record",
           .description = "Records system calls and their paths, for 'reperf trace -i'.",
           .adjust = adjust});
}

}  // namespace

Command trace_command() {
  const auto request = std::make_shared<TraceRequest>();
  const auto input = std::make_shared<InputOptions>();
  const auto targets = std::make_shared<TargetOptions>();
  return {.usage = "[OPTIONS] [-i FILE | [--] COMMAND...]",
          .description =
              "Shows system calls with their arguments, results and times: of a command, of "
              "another\ntarget (default: the whole machine), or in a recording.",
          .options = trace_options(*request) + input->switch_options() + input->input_options() +
                     input->stack_symbol_options() + targets->runtime_options() +
                     without_letters(without(targets->target_options(), "for-each-cgroup"), "i"),
          .refused = kPerfOnlyTraceOptions,
          .operands = Operands::trailing,
          .subcommands = {{"record", "Record system calls", trace_record_command}},
          .run = [=](const Invocation& call) {
            check_trace_request(*request);
            if (!input->names_input()) return trace_live(*request, *input, *targets, call.operands);
            if (!call.operands.empty())
              throw Error("-i reads a recording, so nothing can be run",
                          "Leave out either -i or the command.");
            return trace_recording(*request, *input, *targets);
          }};
}

}  // namespace reperf
