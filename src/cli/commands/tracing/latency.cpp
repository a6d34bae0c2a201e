#include "analysis/spans/rules/call_rules.h"
#include "analysis/spans/rules/latency_rules.h"
#include "analysis/syscalls/syscall_keys.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "capture/probes/call_timing.h"
#include "cli/commands/commands.h"
#include "cli/shared/console/console.h"
#include "cli/shared/spans/span_options.h"

namespace reperf {
namespace {

constexpr std::string_view kLatencyMetric = "reperf_latency";

struct LatencyRequest {
  LatencyPairs pairs;
  std::vector<std::string> functions;
};

class SpanCount final : public SpanSink {
 public:
  void add(std::span<const Span> spans) override { count_ += spans.size(); }
  [[nodiscard]] u64 count() const { return count_; }

 private:
  u64 count_ = 0;
};

int time_functions(SpanCommand& spans, TargetOptions& targets,
                   const std::vector<std::string>& functions, Arguments command) {
  const Target target = targets.target(std::move(command), false, "latency");
  const CallTiming timing(functions, targets.sources().tracefs);
  const CallProbes& probes = timing.probes();
  constexpr std::string_view kEntries = "function entry";
  targets.add_events(formatted("{}/name='{}'/", probes.entries, kEntries));
  if (!probes.exits.empty()) targets.add_events(probes.exits + "/name='function exit'/");
  spans.show_stacks_of_slow_spans();
  SpanCount returned;
  const auto review = [&](const std::map<std::string, u64>& samples) {
    const u64 entered = samples.at(std::string(kEntries));
    if (entered == 0)
      print_note(
          "No call was seen. The target may run another copy of the binary, or the compiler may "
          "have inlined the calls.");
    if (entered > returned.count() &&
        std::ranges::none_of(probes.functions, &CallProbes::Function::loops_to_entry)) {
      print_note(
          formatted("Left out: {} of {}, not seen to return. An exception, longjmp, exit or the "
                    "end of the run may have come first.",
                    entered - returned.count(), counted(entered, "call")));
    }
  };
  const auto make_rules = [&](const Recording& recording) { return call_rules(recording, probes); };
  return spans.watch(
      targets, target,
      {.rules = make_rules, .review = review, .sink = &returned, .metric = kLatencyMetric});
}

/// Returns the name under which the event will be recorded.
std::string add_one_tracepoint(TargetOptions& targets, const std::string& name) {
  const size_t before = targets.events().size();
  targets.add_events(name);
  const EventSpecs events = targets.events();
  if (events.size() != before + 1 || events.back().tracepoint.empty())
    throw Error("--begin and --end each take one tracepoint",
                "Write SYSTEM:NAME; 'reperf list tracepoint' shows them.");
  return events.back().name;
}

/// --key names an order, as in `kvm stat`, or else the fields that pair events.
OptionTable with_pairing_key(OptionTable table, std::vector<std::string>& keys) {
  Option& option = option_named(table, "key");
  option.help += "; or fields that pair events across threads, as in dev,sector";
  option.apply = [set_order = option.apply, &keys](std::string_view text) {
    if (text.empty() || is_span_order(text)) return set_order(text);
    for (const std::string_view field : split(text, ",")) keys.emplace_back(field);
  };
  return table;
}

int run_latency(SpanCommand& spans, InputOptions& input, TargetOptions& targets,
                LatencyRequest& request, Arguments command) {
  LatencyPairs& pairs = request.pairs;
  const bool times_functions = !request.functions.empty();
  if (times_functions &&
      (!pairs.begin.empty() || !pairs.end.empty() || pairs.field || !pairs.keys.empty()))
    throw Error("--function makes its own pairs", "Leave out --begin, --end, --field and --key.");
  if (times_functions && input.names_input())
    throw Error("--function places probes, so it needs a running target",
                "For a recording of probes, write --begin uprobe:BINARY:FUNCTION --end "
                "uretprobe:BINARY:FUNCTION.");
  if (!times_functions && (pairs.begin.empty() || pairs.end.empty())) {
    throw Error(
        "a pair needs --begin and --end, or --function",
        "For system calls: --begin raw_syscalls:sys_enter --end raw_syscalls:sys_exit --field id");
  }
  if (input.names_stack_symbols() && !(input.names_input() && spans.stacks().wanted()))
    throw Error("--symfs, --kallsyms and --vmlinux name the stacks of a recording",
                "Use them with -i and -g, or leave them out.");
  const auto make_rules = [&](const Recording& recording) {
    if (is_syscall_number(pairs.begin, pairs.field.value_or("")))
      spans.style().syscall_of_row = syscall_row_namer(recording);
    return latency_rules(recording, pairs);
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
    return spans.report(input, {.rules = make_rules});
  }
  if (times_functions) return time_functions(spans, targets, request.functions, std::move(command));
  const bool is_one_event = pairs.end == pairs.begin;
  pairs.begin = add_one_tracepoint(targets, pairs.begin);
  pairs.end = is_one_event ? pairs.begin : add_one_tracepoint(targets, pairs.end);
  return spans.watch(targets, targets.target(std::move(command), false, "latency"),
                     {.rules = make_rules, .metric = kLatencyMetric});
}

}  // namespace

Command latency_command() {
  const auto spans = std::make_shared<SpanCommand>(false);
  const auto input = std::make_shared<InputOptions>();
  const auto targets = std::make_shared<TargetOptions>();
  const auto request = std::make_shared<LatencyRequest>();
  return {
      .usage =
          "(--begin EVENT --end EVENT | --function BINARY:FUNCTION) [OPTIONS] [-i FILE | [--] "
          "COMMAND...]",
      .description =
          "Measures the time from one tracepoint to another, or of a function's calls: live on a\n"
          "command or another target, or in a recording.",
      .options =
          OptionTable{
              text_option("begin", "EVENT", "The tracepoint that starts a pair",
                          request->pairs.begin),
              text_option("end", "EVENT", "The tracepoint that ends it", request->pairs.end),
              text_option("field", "FIELD", "A row for each value of this field of the first",
                          request->pairs.field),
              repeated_option("function", "BINARY:FUNCTION",
                              "Time the calls of a function or pattern; may be repeated",
                              request->functions)} +
          with_pairing_key(without(spans->table_options(), "no-halts"), request->pairs.keys) +
          spans->stacks().options() + input->input_options() + input->stack_symbol_options() +
          spans->live_options() + targets->runtime_options() +
          without(targets->target_options(), "no-inherit for-each-cgroup"),
      .operands = Operands::trailing,
      .run = [=](const Invocation& call) {
        return run_latency(*spans, *input, *targets, *request, call.operands);
      }};
}

}  // namespace reperf
