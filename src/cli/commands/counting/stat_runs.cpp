#include "cli/commands/counting/stat_runs.h"

#include <unistd.h>

#include <set>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/shared/running/run_outcome.h"
#include "output/text/numbers.h"

namespace reperf {
namespace {

/// Runs the argument of --pre or --post in the shell, with no events, and waits for it. Returns the
/// signal that interrupted us, or 0. Throws Error if it fails.
int run_stat_hook(std::string_view option, const std::string& script, RunEnvironment& environment) {
  // The delay, the time limit and the control channel are for the command that is counted.
  const Schedule schedule = std::exchange(environment.schedule, {});
  std::optional<ControlChannel> control = std::exchange(environment.control, std::nullopt);
  Target shell;
  shell.command = {"/bin/sh", "-c", script};
  Run run(shell, environment);
  run.start([](bool /*enabled*/, std::string_view /*name*/) { return true; });
  for (std::vector<pollfd> nothing; run.wait(nothing, std::nullopt);) {
  }
  const RunOutcome outcome = run.finish();
  environment.schedule = schedule;
  environment.control = std::move(control);
  if (outcome.interrupted_by == 0 && outcome.command && outcome.command->status != 0) {
    throw Error(formatted("the command of {}, '{}', ended with status {}", option,
                          printable(script), outcome.command->status),
                "Add '|| true' to it if that does not matter.");
  }
  return outcome.interrupted_by;
}

std::string title_of(const Target& target) {
  if (!target.pids.empty()) return formatted("process id '{}'", ids_text(target.pids));
  if (!target.tids.empty()) return formatted("thread id '{}'", ids_text(target.tids));
  if (target.user) return formatted("user id '{}'", *target.user);
  if (target.cpus) return formatted("'CPU(s) {}'", format_cpu_list(*target.cpus));
  return target.all_cpus ? "'system wide'"
                         : formatted("'{}'", printable(join(target.command, " ")));
}

/// One line for each reason, naming the events that it applies to.
std::vector<std::string> explain_unsupported(const Counts& counts) {
  std::map<std::string, std::vector<std::string>> names_by_reason;
  DroppedEvents missing = counts.unsupported;
  missing.insert(counts.starved.begin(), counts.starved.end());
  for (const auto& [event, why] : missing) {
    std::vector<std::string>& names = names_by_reason[formatted("{}. {}", why.what(), why.fix())];
    const std::string name = printable(counts.events[event].name);
    if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
  }
  std::vector<std::string> lines;
  lines.reserve(names_by_reason.size());
  for (const auto& [reason, names] : names_by_reason)
    lines.push_back(formatted("Cannot count {}: {}", join(names, ", "), reason));
  return lines;
}

/// Among all the threads of a machine, those that did nothing are just noise.
void remove_idle_threads(StatTable& table) {
  std::set<std::string> busy;
  for (const StatRow& row : table.rows) {
    if (row.value != 0) busy.insert(row.place);
  }
  std::erase_if(table.rows, [&](const StatRow& row) {
    const bool holds_metric = !row.metrics.empty() && row.metrics[0].number;
    return row.value == 0 && !(holds_metric && busy.contains(row.place));
  });
}

/// Whether the target ran for more than a hundredth of the time.
bool has_run(const CountSnapshot& snapshot) {
  u64 nanos = 0;
  for (const CellCount& cell : snapshot.counts.cells) nanos += cell.count.running;
  return nanos > snapshot.elapsed_nanos / 100 * snapshot.counts.events.size();
}

class StatRuns {
 public:
  StatRuns(const StatRequest& request, StatOutput& output, CountWriter* writer)
      : request_(request),
        output_(output),
        writer_(writer),
        title_(title_of(request.counting.target)) {}

  /// What was counted is printed even if --pre or --post fails.
  RunOutcome run(RunEnvironment& environment) {
    RunOutcome outcome;
    std::optional<Error> failure;
    const auto run_hook = [&](std::string_view option, const std::optional<std::string>& script) {
      try {
        if (script && outcome.interrupted_by == 0)
          outcome.interrupted_by = run_stat_hook(option, *script, environment);
      } catch (const Error& error) {
        failure = error;
      }
      return !failure && outcome.interrupted_by == 0;
    };
    for (u64 done = 0; request_.repeat == 0 || done < request_.repeat; ++done) {
      if (!run_hook("--pre", request_.before)) break;
      if (request_.syncs) ::sync();
      outcome = count_once(environment);
      if (!run_hook("--post", request_.after)) break;
    }
    if (writer_ != nullptr) writer_->finish();
    if (!runs_.empty()) print_table(mean_of(runs_));
    if (summary_) output_.print_summary(completed(std::move(*summary_)), title_);
    if (failure) throw Error(*failure);
    return outcome;
  }

  [[nodiscard]] std::vector<std::string> notes(const EventSources& sources) const {
    const Target& target = request_.counting.target;
    std::vector<std::string> lines = unsupported_;
    if (std::string advice = saw_work_ ? "" : advice_on_descendants(target); !advice.empty())
      lines.push_back(std::move(advice));
    if (totals_.empty()) return lines;
    for (std::string& line : request_.figures->conclusion(mean_of(totals_), &target, &sources))
      lines.push_back(std::move(line));
    return lines;
  }

 private:
  static StatTable mean_of(const std::vector<StatTable>& runs) {
    return runs.size() == 1 ? runs[0] : average_runs(runs);
  }

  RunOutcome count_once(RunEnvironment& environment) {
    const CountingOptions& counting = request_.counting;
    StatAggregator aggregator =
        output_.make_aggregator([](Cpu cpu) { return Topology().place_of(cpu); });
    StatAggregator top_down(Aggregation::global, true);
    const RunOutcome outcome =
        count_events(counting, environment, [&](const CountSnapshot& snapshot) {
          if (unsupported_.empty()) unsupported_ = explain_unsupported(snapshot.counts);
          if (writer_ != nullptr) writer_->write(snapshot);
          saw_work_ = saw_work_ || has_run(snapshot);
          if (request_.figures->is_top_down()) top_down.take(snapshot);
          StatTable table = aggregator.next_table(snapshot);
          if (counting.interval || request_.repeat == 0) {
            print_table(std::move(table));
          } else {
            runs_.push_back(std::move(table));
          }
        });
    if (output_.wants_summary()) summary_ = aggregator.table_since_start();
    // A run that was cut short would distort the mean.
    if (outcome.interrupted_by != 0 && runs_.size() > 1) {
      runs_.pop_back();
    } else if (auto total = top_down.table_since_start()) {
      if (request_.repeat == 0) totals_.clear();
      totals_.push_back(std::move(*total));
    }
    return outcome;
  }

  [[nodiscard]] StatTable completed(StatTable table) const {
    request_.figures->fill_in(table);
    if (request_.ports) request_.ports->fill_in(table);
    if (request_.counting.target.every_thread) remove_idle_threads(table);
    return table;
  }

  void print_table(StatTable table) { output_.print(completed(std::move(table)), title_); }

  const StatRequest& request_;
  StatOutput& output_;
  CountWriter* writer_;
  std::string title_;
  std::vector<StatTable> runs_;
  std::optional<StatTable> summary_;
  /// For --topdown: each run as a whole, whatever the intervals and the aggregation.
  std::vector<StatTable> totals_;
  std::vector<std::string> unsupported_;
  bool saw_work_ = false;
};

}  // namespace

RunOutcome count_and_print(const StatRequest& request, const EventSources& sources,
                           RunEnvironment& environment, StatOutput& output, CountWriter* writer,
                           const Notify& notify) {
  StatRuns runs(request, output, writer);
  const RunOutcome outcome = runs.run(environment);
  if (notify) std::ranges::for_each(runs.notes(sources), notify);
  return outcome;
}

}  // namespace reperf
