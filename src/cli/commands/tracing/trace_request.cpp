#include "cli/commands/tracing/trace_request.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/shared/running/sampling_options.h"
#include "cli/shared/running/target_options.h"
#include "cli/syntax/choices.h"

namespace reperf {
namespace {

constexpr auto kSummaryModes = word_table<SpanGrouping>(
    "summary mode", {{"thread", SpanGrouping::thread}, {"total", SpanGrouping::none}});

constexpr auto kFaultEvents = word_table<std::string_view>(
    "kind of fault", {{"maj", "major-faults/period=1/"},
                      {"min", "minor-faults/period=1/"},
                      {"all", "major-faults/period=1/,minor-faults/period=1/"}});

void parse_trace_expression(std::string_view list, TraceRequest& request) {
  std::vector<std::string_view> calls;
  const std::vector<std::string_view> words = split(list, ", ");
  if (words.empty()) throw Error("it names nothing", "Write calls as in -e 'open*,close'.");
  for (const std::string_view word : words) {
    if (word.find(':') == std::string_view::npos) {
      calls.push_back(word);
    } else if (word.starts_with('!')) {
      throw Error("only system calls can be left out with '!'",
                  "Name the tracepoints that you want.");
    } else if (word.starts_with("raw_syscalls:")) {
      request.syscalls = true;
    } else {
      request.tracepoints.emplace_back(word, "");
    }
  }
  if (!calls.empty()) request.call_lists.push_back(join(calls, ","));
}

u64 parse_least_duration(std::string_view text) {
  const double millis = parse_real(text).value_or(-1);
  if (millis >= 0 && millis < 1e12) return static_cast<u64>(millis * kNanosPerMilli);
  throw Error(formatted("'{}' is not a number of milliseconds", printable(text)),
              "Write it as in 0.5 or 100.");
}

}  // namespace

OptionTable trace_options(TraceRequest& request) {
  constexpr u32 kMostFrames = 8192;
  TraceStyle& style = request.style;
  const auto select = [&](std::string_view list) { parse_trace_expression(list, request); };
  const auto filter = [&](std::string_view expression) {
    if (request.tracepoints.empty())
      throw Error("no tracepoint comes before it",
                  "Write -e SYSTEM:NAME --filter EXPRESSION, in that order.");
    request.tracepoints.back().second = expression;
  };
  return OptionTable{
             valued("e,event", "CALLS",
                    "Only these, as in 'open*,close'; all others after a '!'; tracepoints as "
                    "SYSTEM:NAME",
                    select),
             valued("expr", "CALLS", "The same", select),
             valued("filter", "EXPRESSION", "A condition on the fields of the preceding tracepoint",
                    filter),
             flag("syscalls", "Trace all system calls beside the tracepoints of -e",
                  request.syscalls),
             valued(
                 "duration", "MS", "Only calls that took at least this long",
                 [&](std::string_view text) { request.least_nanos = parse_least_duration(text); }),
             {"F,pf", Takes::value_if_any, "KIND",
              "Trace page faults: maj (default), min or all; with --syscalls, beside the calls",
              [&](std::string_view kind) {
                request.faults = kFaultEvents.parse(kind.empty() ? "maj" : kind);
              }},
             flag("failure", "Only calls that failed", request.only_failures),
             ids_option("filter-pids", "PIDS", "Leave out these processes and threads",
                        request.hidden),
             number_option("max-events", "N", "Stop after this many lines", style.most_lines, 1,
                           std::numeric_limits<i64>::max()),
             flag("s,summary", "Print only each thread's counts, errors and times",
                  request.only_summary),
             flag("S,with-summary", "Print the calls, and then that summary", request.with_summary),
             flag("errno-summary", "Count each error apart in the summary", request.lists_errors),
             flag("sched", "Add each thread's time on a CPU to the summary", request.sums_runtimes),
             without_effect("bpf-summary", "Has no effect: reperf sums up the same without BPF"),
             without_effect("no-bpf-summary", "Sum up without BPF, which reperf always does"),
             number_option("max-summary", "N",
                           "Only each thread's N costliest calls in the summary",
                           request.most_summed_calls),
             flag("json", "Print the summary as JSON, on standard output", request.json)} +
         noting_use(
             {choice_option("summary-mode", "MODE", "Sum by {}", kSummaryModes, request.grouping)},
             request.names_grouping) +
         OptionTable{
             text_option("o,output", "FILE",
                         "Write there, not to standard error; an earlier file becomes FILE.old",
                         request.output),
             flag("T,time", "Show the clock's times, not those since the first line",
                  style.full_times),
             flag("comm", "Show each thread's name (the default; --no-comm)", style.shows_comms),
             flag("show-cpu", "Show the CPU on which each line began", style.shows_cpus),
             flag("libtraceevent_print", "Print tracepoints by their own formats, as script does",
                  style.uses_print_formats),
             without_effect("sort-events",
                            "Show events in the order of their times, which reperf always does")} +
         without(rate_options(request.sampling), "freq count") +
         OptionTable{
             number_option("max-stack", "N", "Show at most N frames of a call chain; implies -g",
                           style.most_frames, 0, kMostFrames),
             number_option("min-stack", "N",
                           "Only calls whose chains have N frames or more; implies -g",
                           style.least_frames, 0, kMostFrames),
             flag("kernel-syscall-graph",
                  "Keep the kernel's frames in the chains of system calls; implies -g",
                  style.kernel_frames),
             ring_size_option(request.pages),
             maps_timeout_option(request.sampling.synthesis.maps_timeout)};
}

void check_trace_request(const TraceRequest& request) {
  if (!request.traces_calls() &&
      (request.sums() || (request.tracepoints.empty() && request.faults.empty()) ||
       !request.call_lists.empty()))
    throw Error("--no-syscalls leaves only tracepoints to list",
                "Name those alone with -e, or leave it out.");
  if (!request.sums() && (request.sums_runtimes || request.most_summed_calls > 0))
    throw Error("--sched and --max-summary are for the summary", "Add -s or -S.");
  if (!request.lists() &&
      (request.wants_chains() || request.style.most_lines != TraceStyle().most_lines))
    throw Error("a summary has neither call chains nor lines to count",
                "Use -S for the calls and then the summary.");
}

}  // namespace reperf
