#include <unistd.h>
#include "analysis/sched/sched_reader.h"
#include "base/strings/formatted.h"
#include "cli/commands/commands.h"
#include "cli/commands/recording/record.h"
#include "cli/commands/views/script.h"
#include "cli/syntax/choices.h"
#include "output/sched/cpu_map.h"
#include "output/sched/delay_text.h"
#include "output/sched/sched_text.h"
#include "output/sched/time_history_text.h"
#include "reading/samples/sample_reader.h"

namespace reperf {
namespace {

using SharedInput = std::shared_ptr<InputOptions>;

constexpr auto kDelayKeys = word_table<DelayKey>("sort key", {{"avg", DelayKey::mean},
                                                              {"max", DelayKey::max},
                                                              {"switch", DelayKey::switches},
                                                              {"runtime", DelayKey::runtime},
                                                              {"pid", DelayKey::pid}});
constexpr auto kHasEvenBins = word_table<bool>("mode", {{"log", false}, {"linear", true}});
constexpr size_t kDefaultWorstDelays = 10;
constexpr size_t kMostWorstDelays = 1000;
constexpr u32 kDefaultSwitchFrames = 5;

std::string sched_tracepoints(const Tracefs& tracefs) {
  const auto has = [&](std::string_view name) { return !tracefs.find("sched", name).empty(); };
  if (!has("sched_switch"))
    throw Error("this kernel has no tracepoint sched:sched_switch",
                "Use a kernel that was built with CONFIG_EVENT_TRACING.");
  std::vector<std::string> names;
  for (const std::string_view name :
       {"sched_switch", "sched_stat_runtime", "sched_process_fork", "sched_wakeup_new",
        "sched_migrate_task", has("sched_waking") ? "sched_waking" : "sched_wakeup"}) {
    if (has(name)) names.push_back(formatted("sched:{}", name));
  }
  return join(names, ",");
}

void adjust_sched_recording(RecordOptions& options) {
  // sched_stat_runtime counts nanoseconds. Without a period in its samples, it writes one for each.
  options.sampling.extra_fields |= PERF_SAMPLE_PERIOD | PERF_SAMPLE_CPU;
  // A task's own sched_switch shows only when it leaves a CPU.
  if (!options.target.is_cpu_wide()) options.sampling.context_switches = true;
}

Command sched_record_command(bool follows_input_options) {
  if (follows_input_options)
    throw Error("the options before 'record' are for reading a recording",
                "Leave them out, and name the file with 'reperf sched record -o FILE'.");
  return preset_record_command(
      {}, {.events = sched_tracepoints,
           .name = "sched record",
           .description = "Records the context switches and wake-ups of the whole machine, or of "
                          "the tasks or CPUs that are named.\nA command only times the run.",
           .watches_machine = true,
           .adjust = adjust_sched_recording});
}

int conclude_sched(InputOptions& input, const Session& session, const ScheduleQuality& quality) {
  input.end_progress();
  for (const std::string& note : schedule_notes(quality)) print_note(note);
  if (session.counts().throttles() == 0) input.note_losses_shown();
  return input.conclude(session);
}

struct DelayRequest {
  DelayOptions options{
      .order = {DelayKey::mean, DelayKey::max, DelayKey::switches, DelayKey::runtime}};
  DelayStyle style;
  std::optional<std::string> times;
  bool json = false;
};

int run_sched_latency(InputOptions& input, DelayRequest& request) {
  auto& [options, style, times, json] = request;
  Recording recording = input.open();
  if (input.dumps()) return input.dump(std::move(recording));
  if (times) options.filter.times = parse_time_ranges(*times, recording.features);
  style.histogram = style.histogram || options.even_bins;
  options.distributions = json || style.percentiles || style.histogram;
  if (json && options.worst == 0) options.worst = kDefaultWorstDelays;
  const auto session = input.start(std::move(recording), false, false);
  const DelayReport report = sum_delays(*session, options);
  input.end_progress();
  print(json ? delay_json(report) : delay_text(report, style));
  return conclude_sched(input, *session, report.quality);
}

OptionTable sched_input_options(InputOptions& input) {
  return input.input_options() + input.dump_option() +
         OptionTable{input.jobs_option(), input.verbose_option()};
}

Command sched_latency_command(const SharedInput& input) {
  const auto request = std::make_shared<DelayRequest>();
  DelayOptions& options = request->options;
  return {
      .description = "Shows how long tasks that could run had to wait for a CPU.",
      .options =
          OptionTable{
              valued("s,sort", "KEYS",
                     "Order by these, of " + list_alternatives(kDelayKeys.words) +
                         " (default: avg,max,switch,runtime)",
                     [&options](std::string_view list) {
                       options.order.clear();
                       for (const std::string_view key : split(list, ", "))
                         options.order.push_back(kDelayKeys.parse(key));
                     }),
              flag("p,pids", "A row for each thread, not for each name", options.by_thread),
              cpus_option("C,CPU", "Only these CPUs, as in 0,2-5", options.filter.cpus),
              ids_option("pid", "PIDS", "Only these processes", options.filter.pids),
              ids_option("tid", "TIDS", "Only these threads", options.filter.tids),
              text_option("time", "RANGES", "Only these times: START,STOP in seconds, or 0%-25%",
                          request->times),
              flag("percentiles", "Add the 50th, 90th, 99th and 99.9th percentile",
                   request->style.percentiles),
              flag("H,histogram", "Add the distribution of all delays", request->style.histogram),
              choice_option(
                  "hist-mode", "MODE",
                  "Its bins. log: powers of two (default); linear: 100 us each, which implies -H",
                  kHasEvenBins, options.even_bins),
              {"worst", Takes::value_if_any, "N",
               "Add the N longest delays (default: 10), and who held the CPU meanwhile",
               [&options](std::string_view text) {
                 options.worst = text.empty() ? kDefaultWorstDelays
                                              : parse_whole_number(text, 1, kMostWorstDelays);
               }},
              flag("json",
                   "Print JSON, with the percentiles, the distribution and the longest delays",
                   request->json)} +
          sched_input_options(*input),
      .run = [=](const Invocation&) { return run_sched_latency(*input, *request); }};
}

struct TimeHistoryRequest {
  TimeHistoryOptions options;
  TimeHistoryStyle style;
  std::optional<std::string> times;
  bool only_summary = false;
  bool call_chains = true;
  u32 most_frames = kDefaultSwitchFrames;
};

std::vector<std::pair<i32, i32>> parse_priorities(std::string_view list) {
  constexpr u64 kLowestPriority = 139;
  std::vector<std::pair<i32, i32>> ranges;
  for (std::string_view range : split(list, ",")) {
    const u64 first = parse_whole_number(take_until(range, '-'), 0, kLowestPriority);
    ranges.emplace_back(first,
                        range.empty() ? first : parse_whole_number(range, first, kLowestPriority));
  }
  if (ranges.empty()) throw Error("the list of priorities is empty", "Write it as in 0,120-129.");
  return ranges;
}

int run_sched_timehist(InputOptions& input, TimeHistoryRequest& request) {
  TimeHistoryOptions& options = request.options;
  if (request.only_summary && (options.wakeups || request.style.next))
    throw Error("-s prints no rows, so -w and -n have nothing to add to", "Use -S for both.");
  Recording recording = input.open();
  if (input.dumps()) return input.dump(std::move(recording));
  if (request.times) {
    const std::vector<TimeRange> ranges = parse_time_ranges(*request.times, recording.features);
    if (ranges.size() != 1) throw Error("--time takes one range here", "Write it as START,STOP.");
    options.window = ranges[0];
  }
  options.lists_rows = !request.only_summary;
  options.sums_up = options.sums_up || request.only_summary || request.style.percentiles;
  options.distributions = request.style.json || request.style.percentiles;
  if (request.call_chains && (options.lists_rows || options.idle_only) &&
      has_switch_chains(recording))
    options.most_frames = request.most_frames;
  const auto session = input.start(std::move(recording), options.most_frames.has_value(), true);
  return conclude_sched(input, *session,
                        write_time_history(print, *session, options, request.style));
}

Command sched_timehist_command(const SharedInput& input) {
  const auto request = std::make_shared<TimeHistoryRequest>();
  TimeHistoryOptions& options = request->options;
  TimeHistoryStyle& style = request->style;
  return {
      .description =
          "Lists each stay on a CPU: the wait before it, the part of that in which the task could "
          "have run, and its length.",
      .options =
          OptionTable{
              flag("s,summary", "Print only sums for each thread", request->only_summary),
              flag("S,with-summary", "Print those after the rows", options.sums_up),
              flag("percentiles", "Add percentiles of the delays to the sums; this implies -S",
                   style.percentiles),
              flag("w,wakeups", "Also list wake-ups", options.wakeups),
              flag("M,migrations", "Also list moves between CPUs", options.migrations),
              flag("I,idle-hist", "Only switches to and from the idle task", options.idle_only),
              flag("n,next", "Add who runs next", style.next),
              flag("V,cpu-visual", "Mark each row's CPU in a column", style.cpu_visual),
              flag("state", "Add the state in which the task left; sum up waits, not runs",
                   style.state),
              flag("show-prio", "Add the task's priority", style.priority),
              flag("P,pre-migrations", "Add the delay before the task was moved to this CPU",
                   style.before_migration),
              flag("g,call-graph", "Add call chains, if there are any (default; --no-call-graph)",
                   request->call_chains),
              number_option("max-stack", "N", "At most N functions of a chain (default: 5)",
                            request->most_frames, 0, kDefaultMaxUnwoundStack),
              ids_option("p,pid", "PIDS", "Only these processes", options.filter.pids),
              ids_option("t,tid", "TIDS", "Only these threads", options.filter.tids),
              cpus_option("C,cpu", "Only these CPUs, as in 0,2-5", options.filter.cpus),
              valued("prio", "LIST", "Only these priorities, as in 0,120-129",
                     [&options](std::string_view list) {
                       options.priorities = parse_priorities(list);
                     }),
              text_option("time", "RANGE", "Only this time: START,STOP in seconds, or 0%-25%",
                          request->times),
              flag("json", "Print each row, and the sums, as a line of JSON", style.json)} +
          sched_input_options(*input) + input->symbol_options(),
      .run = [=](const Invocation&) { return run_sched_timehist(*input, *request); }};
}

int run_sched_map(InputOptions& input, CpuMapOptions& options) {
  if (options.fuzzy && options.names.empty())
    throw Error("--fuzzy-name loosens the match of --task-name", "Add that option.");
  Recording recording = input.open();
  if (input.dumps()) return input.dump(std::move(recording));
  options.colors = ::isatty(STDOUT_FILENO) != 0;
  const auto session = input.start(std::move(recording), false, true);
  ScheduleQuality quality = write_cpu_map(print, *session, options);
  // The map shows no delays.
  quality.unseen_wakeups = 0;
  return conclude_sched(input, *session, quality);
}

Command sched_map_command(const SharedInput& input) {
  const auto options = std::make_shared<CpuMapOptions>();
  return {.description =
              "Shows who runs on each CPU, with a line for each switch. A star marks the CPU that "
              "switched, a dot is idle, and a question mark is unknown.",
          .options =
              OptionTable{
                  flag("compact", "Only CPUs that have switched get a column", options->compact),
                  cpus_option("cpus", "Only these CPUs, as in 0,2-5", options->cpus),
                  valued("task-name", "NAMES", "Only tasks with these names",
                         [=](std::string_view list) {
                           for (const std::string_view name : split(list, ","))
                             options->names.push_back(printable(name));
                         }),
                  flag("fuzzy-name", "A part of the name is enough", options->fuzzy),
                  ids_option("color-pids", "TIDS", "Highlight these threads on a terminal",
                             options->marked_tids),
                  cpus_option("color-cpus", "Highlight these CPUs on a terminal",
                              options->marked_cpus)} +
              sched_input_options(*input),
          .run = [=](const Invocation&) { return run_sched_map(*input, *options); }};
}

}  // namespace

Command sched_command() {
  const auto input = std::make_shared<InputOptions>();
  const auto has_options = std::make_shared<bool>(false);
  return {.usage = "[OPTIONS] record|latency|timehist|script|map [OPTIONS]",
          .description =
              "Shows how long threads wait for a CPU, and who held it. Each command takes --help.",
          .options = noting_use(sched_input_options(*input), *has_options),
          .subcommands = {{"record", "Record context switches and wake-ups",
                           [=] { return sched_record_command(*has_options); }, true, true},
                          {"latency", "Sum up the waits for a CPU",
                           [=] { return sched_latency_command(input); }, true, true},
                          {"timehist", "List each stay on a CPU",
                           [=] { return sched_timehist_command(input); }, false, true},
                          {"script", "List the recorded events",
                           [=] { return script_command(input); }, false, true},
                          {"map", "Show who runs on each CPU",
                           [=] { return sched_map_command(input); }, false, true}}};
}

}  // namespace reperf
