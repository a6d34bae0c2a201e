#include "capture/counting/counting.h"

#include <sys/resource.h>

#include "base/strings/text.h"
#include "capture/run/task_watch.h"
#include "kernel/machine/procfs.h"
#include "kernel/machine/time_slice.h"

namespace reperf {
namespace {

/// The context switches of our children and of theirs, as far as they have been waited for.
u64 switches_of_children() {
  rusage usage{};
  ::getrusage(RUSAGE_CHILDREN, &usage);
  return usage.ru_nvcsw + usage.ru_nivcsw;
}

/// What to take off `switches_of_children` at the end. Nothing if that is not the count that is
/// wanted, since it covers only a command's whole life, or if the kernel counts for this user.
std::optional<u64> switches_before_command(const CountingOptions& options, const Schedule& schedule,
                                           const Counts& counts, Pid command) {
  const bool fell_back = std::ranges::any_of(counts.unsupported, [&](const auto& entry) {
    return counts.events[entry.first].attr.is(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES);
  });
  if (!fell_back || !options.target.is_command() || options.interval || schedule.starts_late() ||
      schedule.control)
    return std::nullopt;
  return switches_of_children() + context_switches_of(main_thread(command)).value_or(0);
}

std::map<Tid, std::string> name_threads(const Counts& counts, const Target& target) {
  std::map<Tid, std::string> names;
  for (const CellCount& cell : counts.cells) {
    if (cell.task.tid == Tid::none || names.contains(cell.task.tid)) continue;
    // A command that is still held has our name.
    names[cell.task.tid] = printable(target.is_command() ? std::string(base_name(target.command[0]))
                                                         : read_comm(cell.task).value_or(""));
  }
  return names;
}

}  // namespace

RunOutcome count_events(const CountingOptions& options, RunEnvironment& environment,
                        const std::function<void(const CountSnapshot&)>& deliver) {
  const Target& target = options.target;
  const bool starts_late = environment.schedule.starts_late();
  Run run(target, environment);
  CounterOptions counter_options = options.counters;
  counter_options.enable_on_exec = target.is_command() && !starts_late;
  counter_options.sums_gauges = true;
  counter_options.opening.threads_optional = target.has_optional_threads();
  TaskWatch tasks(target);
  Counters counters(options.events, target, run.command_pid(), counter_options);
  const auto thread_names =
      options.name_threads ? name_threads(counters.counts(), target) : std::map<Tid, std::string>();

  const auto earlier_switches =
      switches_before_command(options, environment.schedule, counters.counts(), run.command_pid());
  if (!starts_late) counters.start();
  Clock::time_point start = Clock::now();
  bool delayed = environment.schedule.delay > Milliseconds(0);
  {
    // The command's exec wakes us, which would otherwise count as one of its context switches.
    const GentleWakeups gently;
    run.start([&](bool enabled, std::string_view name) {
      // The time before a delayed start is not part of the measurement.
      if (std::exchange(delayed, false)) start = Clock::now();
      return counters.set_enabled(enabled, name);
    });
  }
  const auto elapsed = [&] {
    return static_cast<u64>(std::chrono::nanoseconds(Clock::now() - start).count());
  };

  u64 intervals = 0;
  bool going = true;
  std::vector<pollfd> watched;
  while (going && !tasks.all_ended()) {
    const auto next_interval = [&] {
      return options.interval && !delayed
                 ? std::optional(start + *options.interval * static_cast<i64>(intervals + 1))
                 : std::nullopt;
    };
    std::optional<Clock::time_point> deadline = next_interval();
    watched.clear();
    tasks.add_to(watched, deadline);
    going = run.wait(watched, deadline);
    if (!going || Clock::now() < next_interval().value_or(Clock::time_point::max())) continue;
    going = ++intervals != options.interval_count;
    if (going)
      deliver(
          {.counts = counters.read(), .elapsed_nanos = elapsed(), .thread_names = thread_names});
  }

  const u64 total_nanos = elapsed();
  counters.set_enabled(false);
  const RunOutcome outcome = run.finish();
  const Counts& counts =
      earlier_switches && outcome.command && !outcome.command_terminated
          ? counters.read_with_switches(switches_of_children() - *earlier_switches)
          : counters.read();
  deliver(
      {counts, total_nanos, target.is_command() ? outcome.command : std::nullopt, thread_names});
  return outcome;
}

}  // namespace reperf
