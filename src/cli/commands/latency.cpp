#include "analysis/spans/latency_rules.h"
#include "base/formatted.h"
#include "cli/commands/commands.h"
#include "cli/shared/span_options.h"

namespace reperf {
namespace {

struct LatencyRequest {
  std::string begin;
  std::string end;
  std::optional<std::string> field;
  bool names_symbols = false;
};

int run_latency(SpanCommand& spans, InputOptions& input, TargetOptions& targets,
                const LatencyRequest& request, Arguments command) {
  const std::string& begin = request.begin;
  const std::string& end = request.end;
  if (begin.empty() || end.empty()) {
    throw Error(
        "a pair needs --begin and --end",
        "For system calls: --begin raw_syscalls:sys_enter --end raw_syscalls:sys_exit --field id");
  }
  if (request.names_symbols && !(input.names_input() && spans.stacks().wanted()))
    throw Error("--symfs, --kallsyms and --vmlinux name the stacks of a recording",
                "Use them with -i and -g, or leave them out.");
  const auto make_rules = [&](const Recording& recording) {
    return latency_rules(recording, begin, end, request.field);
  };

  if (input.names_input()) {
    if (!command.empty() || spans.has_live_options() || !targets.names_only_tasks())
      throw Error("-i reads a recording, so nothing can be run or watched",
                  "Choose its threads with -p or -t, and leave out the rest.");
    if (spans.stacks().names_method())
      throw Error("a recording has its call chains already", "Write -g in place of --call-graph.");
    spans.filter().pids = targets.named_target().pids;
    spans.filter().tids = targets.named_target().tids;
    input.set_jobs(targets.jobs());
    return spans.report(input, make_rules);
  }
  targets.add_events(begin);
  if (end != begin) targets.add_events(end);
  for (const EventSpec& event : targets.events()) {
    if (event.tracepoint != begin && event.tracepoint != end)
      throw Error("--begin and --end each take one tracepoint",
                  "Write SYSTEM:NAME; 'reperf list tracepoint' shows them.");
  }
  return spans.watch(targets, targets.target(std::move(command), false, "latency"),
                     "reperf_latency", make_rules);
}

}  // namespace

Command latency_command() {
  const auto spans = std::make_shared<SpanCommand>(false);
  const auto input = std::make_shared<InputOptions>();
  const auto targets = std::make_shared<TargetOptions>();
  const auto request = std::make_shared<LatencyRequest>();
  return {
      .usage = "--begin EVENT --end EVENT [OPTIONS] [-i FILE | [--] COMMAND...]",
      .description =
          "Measures the time from one tracepoint to another on each thread: live on a command or\n"
          "another target, or in a recording.",
      .options =
          OptionTable{
              text_option("begin", "EVENT", "The tracepoint that starts a pair", request->begin),
              text_option("end", "EVENT", "The tracepoint that ends it", request->end),
              text_option("field", "FIELD", "A row for each value of this field of the first",
                          request->field)} +
          without(spans->table_options(), "no-halts") + spans->stacks().options() +
          input->input_options() +
          noting_use(without_letters(input->symbol_options(), "k"), request->names_symbols) +
          spans->live_options() + targets->runtime_options() +
          without(targets->target_options(), "no-inherit for-each-cgroup"),
      .operands = Operands::trailing,
      .run = [=](const Invocation& call) {
        return run_latency(*spans, *input, *targets, *request, call.operands);
      }};
}

}  // namespace reperf
