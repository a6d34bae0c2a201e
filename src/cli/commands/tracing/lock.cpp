#include "cli/commands/commands.h"
#include "cli/commands/tracing/lock_record.h"
#include "cli/commands/tracing/lock_view.h"
#include "cli/shared/console/console.h"
#include "cli/shared/export/exporting.h"
#include "cli/shared/export/output_guard.h"
#include "cli/syntax/early_options.h"

namespace reperf {
namespace {

/// In perf, these need its BPF program.
constexpr std::string_view kPerfOnlyLockOptions =
    "J,inject-delay M,map-nr-entries lock-owner lock-cgroup cgroup-filter";

OptionTable lock_input_options(InputOptions& input) {
  return input.input_options() + input.dump_option() + OptionTable{input.verbose_option()} +
         input.stack_symbol_options();
}

Command lock_report_command() {
  const auto view = std::make_shared<LockView>(true);
  const auto input = std::make_shared<InputOptions>();
  return {
      .description = "Shows how often each kernel lock in a recording was taken and waited for.",
      .options =
          view->table_options() + lock_input_options(*input) + OptionTable{input->jobs_option()},
      .run = [=](const Invocation&) { return view->read(*input); }};
}

struct LockContentionRequest {
  LockView view{false};
  InputOptions input;
  TargetOptions targets;
  size_t pages = 0;
};

int run_lock_contention(LockContentionRequest& request, Arguments command) {
  auto& [view, input, targets, pages] = request;
  const Target& named = targets.named_target();
  const bool needs_run = !command.empty() || !targets.names_only_tasks() || pages != 0;
  if (!input.names_input() && (needs_run || named.names_tasks())) {
    if (input.names_stack_symbols())
      throw Error("--symfs, --kallsyms and --vmlinux name the stacks of a recording",
                  "Use them with -i, or leave them out.");
    if (input.dumps()) throw Error("-D shows the records of a file", "Name one with -i.");
    return view.watch(targets, targets.target(std::move(command), false, "lock contention"), pages);
  }
  if (needs_run)
    throw Error("-i reads a recording, so nothing can be run or watched",
                "Choose its threads with -p or --tid, and leave out the rest.");
  if (view.stacks().names_method())
    throw Error("a recording has its call chains already", "Leave out --call-graph.");
  view.query().filter.pids = named.pids;
  view.query().filter.tids = named.tids;
  input.set_jobs(targets.jobs());
  return view.read(input);
}

Command lock_contention_command() {
  const auto request = std::make_shared<LockContentionRequest>();
  return {
      .usage = "[OPTIONS] [-i FILE | [--] COMMAND...]",
      .description =
          "Shows who waits for which locks: the kernel's, or with --user a program's own.\n"
          "It watches a command or another target, or else reads a recording.",
      .options = request->view.contention_options() + request->input.input_options() +
                 request->input.dump_option() + request->input.stack_symbol_options() +
                 without_letters(without(request->targets.target_options(),
                                         "no-inherit for-each-cgroup verbose"),
                                 "tD") +
                 request->targets.runtime_options() +
                 OptionTable{
                     ring_size_option(request->pages),
                     without_effect("b,use-bpf", "Has no effect: reperf watches live without BPF")},
      .refused = kPerfOnlyLockOptions,
      .operands = Operands::trailing,
      .run = [=](const Invocation& call) { return run_lock_contention(*request, call.operands); }};
}

struct LockInfoRequest {
  bool threads = false;
  bool map = false;
  bool headings = true;
  std::optional<std::string> output;
};

int run_lock_info(InputOptions& input, const LockInfoRequest& request) {
  if (input.dumps()) return input.dump(input.open());
  const mode_t mode = request.output ? guard_output(*request.output, {input.path()}) : 0;
  const bool has_both = request.threads == request.map;
  if (has_both) input.allow_rereading();
  std::string text;
  std::unique_ptr<Session> session;
  for (const LockGrouping grouping : {LockGrouping::thread, LockGrouping::lock}) {
    const bool of_threads = grouping == LockGrouping::thread;
    if (!has_both && of_threads != request.threads) continue;
    if (session) text += '\n';
    const LockQuery query{.wants_acquisitions = true, .grouping = grouping};
    session = input.start(input.open(), true, false);
    LockWaits waits(*session, query, nullptr);
    waits.consume();
    input.end_progress();
    text += (of_threads ? lock_threads_text : lock_map_text)(waits.finish(std::nullopt),
                                                             request.headings);
  }
  if (request.output) {
    write_export(*request.output, mode, [&](const Sink& sink) { sink(text); });
  } else {
    print_result_to_stderr(text);
  }
  return input.conclude(*session);
}

Command lock_info_command() {
  const auto input = std::make_shared<InputOptions>();
  const auto request = std::make_shared<LockInfoRequest>();
  return {.description = "Lists the threads and the kernel locks of a recording.",
          .options =
              OptionTable{flag("t,threads", "Only the threads", request->threads),
                          flag("m,map", "Only the locks' addresses and names", request->map),
                          flag("q,quiet", "Print only the rows", request->headings, false),
                          text_option("output", "FILE", "Write the lists there", request->output)} +
              lock_input_options(*input),
          .run = [=](const Invocation&) { return run_lock_info(*input, *request); }};
}

}  // namespace

Command lock_command() {
  const EarlyOptions early("lock");
  return {
      .usage = "[OPTIONS] record|report|contention|script|info ...",
      .description =
          "Shows which locks are waited for: the kernel's, or with --user a program's own.",
      .options = {early.option("i,input", "FILE", "The recording to read"),
                  early.option("f,force", "", "Read it even if it belongs to another user"),
                  early.option("q,quiet", "", "Print only the rows"),
                  early.option("v,verbose", "",
                               "Show more: stacks for contention, else where symbols came from"),
                  early.option("output", "FILE", "Write there"),
                  early.option("kallsyms", "FILE", "The recorded machine's /proc/kallsyms"),
                  early.option("vmlinux", "FILE", "The recorded kernel's image, with symbols"),
                  early.option("D,dump-raw-trace", "",
                               "Show the bytes and the meaning of every record")},
      .subcommands = {
          early.subcommand("record", "Record the waits for locks", lock_record_command),
          early.subcommand("report", "Show how often each kernel lock was taken and waited for",
                           lock_report_command),
          early.subcommand("contention", "Show who waits for which locks, live or in a recording",
                           lock_contention_command),
          early.subcommand("script", "List a recording's events", [] { return script_command(); }),
          early.subcommand("info", "List a recording's threads and kernel locks",
                           lock_info_command)}};
}

}  // namespace reperf
