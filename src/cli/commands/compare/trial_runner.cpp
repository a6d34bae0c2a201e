#include "cli/commands/compare/trial_runner.h"

#include <cstring>

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

constexpr Milliseconds kUsualTimeLimit{30'000};
/// The default time limit applies only after this many rounds, so that a slow command still gets an
/// answer. --profile always runs them: it tests many functions, so each needs more evidence.
constexpr size_t kAmpleRounds = 20;
/// On a noisy machine the trial runs on, up to kMostLateRounds, while it could miss a change this
/// large.
constexpr double kLargeChangePercent = 10;
constexpr size_t kMostLateRounds = 100;
/// Quick commands can be sure of their elapsed time long before their other measures are precise.
constexpr Milliseconds kShortestTrial{1000};
/// Reading more than this from each run would disturb it.
constexpr u64 kMostReadOutput = 64 * kKiB;
constexpr size_t kShownOutputLines = 10;

std::vector<MeasuredValue> values_of_run(const MeteredRun& run, const BoundMetrics& metrics) {
  const RunUsage& usage = run.usage;
  std::vector<MeasuredValue> values;
  const auto add = [&](std::string_view name, MeasureKind kind, u64 value) {
    MeasuredValue& entry = values.emplace_back();
    entry.measure.name = name;
    entry.measure.kind = kind;
    entry.value = static_cast<double>(value);
  };
  add("elapsed", MeasureKind::nanoseconds, usage.elapsed_nanos);
  add("cpu-time", MeasureKind::nanoseconds, usage.exit.user_nanos + usage.exit.system_nanos);
  add("peak-memory", MeasureKind::bytes, usage.peak_bytes);
  if (run.counts)
    std::ranges::move(counted_measures(*run.counts, metrics), std::back_inserter(values));
  return values;
}

size_t find_measure(const std::vector<TrialMeasure>& measures, const std::string& name) {
  std::vector<std::string> names;
  names.reserve(measures.size());
  for (const TrialMeasure& measure : measures) names.push_back(measure.name);
  // An ordinary user's events are confined to user code, and renamed.
  for (const std::string& spelling : {name, name + ":u"}) {
    if (const auto found = std::ranges::find(names, spelling); found != names.end())
      return found - names.begin();
  }
  throw Error(formatted("--fail-above names '{}', which is not measured", printable(name)),
              formatted("{}Add it with -e or -M, or choose from {}.", suggest(name, names),
                        printable(join(names, ", "))));
}

Error run_failure(const std::string& line, const CommandExit& exit, std::string_view output,
                  std::string fix) {
  std::string message = formatted("'{}' ", printable(line));
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps that text for each thread.
  message += exit.signal != 0 ? formatted("was ended by a signal: {}", ::strsignal(exit.signal))
                              : formatted("failed with status {}", exit.status);
  const std::vector<std::string_view> lines = split(output, "\r\n");
  if (!lines.empty()) message += ". Its last output:";
  for (const std::string_view each :
       std::span(lines).last(std::min(lines.size(), kShownOutputLines))) {
    message += "\n    ";
    for (const char c : each) message += c == '\t' ? ' ' : c;
  }
  return Error(message, std::move(fix));
}

}  // namespace

TrialRunner::TrialRunner(const TrialPlan& plan, const Launcher& launcher, RunMeter& meter)
    : plan_(plan),
      launcher_(launcher),
      meter_(meter),
      random_(plan.seed),
      functions_(plan.commands.size()) {}

TrialEnd TrialRunner::run() {
  for (size_t round = 0; round < plan_.warmup_rounds; ++round) {
    if (!run_round(false)) return TrialEnd::interrupted;
  }
  while (run_round(true) && trial_) {
    if (const auto end = reason_to_stop(*trial_)) return *end;
  }
  return TrialEnd::interrupted;
}

std::optional<MeteredRun> TrialRunner::run_program(size_t program) {
  const bool is_command = program < plan_.commands.size();
  const std::string& line =
      is_command ? plan_.commands[program] : plan_.preparations[program - plan_.commands.size()];
  std::optional<MeteredRun> run =
      meter_.run({.program = program,
                  .discards_stdout = is_command && discards_stdout_,
                  .timeout = plan_.time_limit.value_or(Milliseconds(0))},
                 is_command);
  if (!run) return std::nullopt;
  if (run->usage.timed_out) {
    throw Error(formatted("one run of '{}' outlasted the whole time limit", printable(line)),
                "Raise --time-limit, or give the command less to do.");
  }
  if (run->usage.exit.status != 0 && !(is_command && plan_.ignores_failure)) {
    throw run_failure(line, run->usage.exit, launcher_.last_output(),
                      is_command ? "Mend it, or add --ignore-failure if that is as it should be."
                                 : "Mend the command of --prepare.");
  }
  return run;
}

bool TrialRunner::run_round(bool counts) {
  const size_t commands = plan_.commands.size();
  std::vector<std::vector<double>> values(commands);
  bool writes_much = false;
  for (const size_t command : random_order(commands, random_)) {
    show_progress();
    if (!plan_.preparations.empty() && !run_program(commands + command % plan_.preparations.size()))
      return false;
    const std::optional<MeteredRun> run = run_program(command);
    if (!run) return false;
    writes_much = writes_much || launcher_.output_size() > kMostReadOutput;
    if (!trial_) start_trial(*run);
    for (const MeasuredValue& each : values_of_run(*run, plan_.metrics))
      values[command].push_back(each.value);
    if (values[command].size() != measures_.size())
      throw Error("the events that can be counted have changed between runs", "Try again.");
    if (counts) functions_.add_run(rounds_, command, run->profile);
  }
  // All commands of a round are treated alike.
  discards_stdout_ = discards_stdout_ || writes_much;
  if (counts && trial_) {
    trial_->add_round(values);
    ++rounds_;
  }
  return true;
}

void TrialRunner::start_trial(const MeteredRun& first) {
  for (MeasuredValue& each : values_of_run(first, plan_.metrics))
    measures_.push_back(std::move(each.measure));
  progress_.erase();
  for (const auto& [event, why] : first.uncounted) {
    if (first.counts)
      print_note(formatted("Cannot count {}: {}. {}", first.counts->events[event].name, why.what(),
                           why.fix()));
  }
  TrialGoal goal{.precision_percent = plan_.precision_percent};
  for (const NamedLimit& limit : plan_.limits)
    goal.limits.push_back({find_measure(measures_, limit.measure), limit.percent});
  trial_.emplace(plan_.commands.size(), measures_, std::move(goal));
}

std::optional<TrialEnd> TrialRunner::reason_to_stop(Trial& trial) {
  const Clock::duration spent = Clock::now() - started_;
  const bool has_ample_rounds = rounds_ >= kAmpleRounds;
  const bool is_late =
      plan_.time_limit ? spent >= *plan_.time_limit
                       : !plan_.rounds && has_ample_rounds && spent >= kUsualTimeLimit &&
                             (rounds_ >= kMostLateRounds || !trial.may_miss(kLargeChangePercent));
  if (plan_.rounds) {
    if (rounds_ >= *plan_.rounds) return TrialEnd::runs;
  } else if ((is_late || spent >= kShortestTrial) &&
             (has_ample_rounds || meter_.session() == nullptr) && trial.is_sure()) {
    return TrialEnd::sure;
  }
  return is_late ? std::optional(TrialEnd::time_limit) : std::nullopt;
}

void TrialRunner::show_progress() {
  const auto share_of = [&](size_t rounds) {
    return static_cast<double>(rounds_) / static_cast<double>(rounds);
  };
  double share = std::chrono::duration<double>(Clock::now() - started_) /
                 plan_.time_limit.value_or(kUsualTimeLimit);
  if (!plan_.time_limit) share = std::min(share, share_of(kAmpleRounds));
  if (plan_.rounds) share = std::max(plan_.time_limit ? share : 0, share_of(*plan_.rounds));
  progress_.update(
      formatted("{} of each so far (Ctrl-C shows the result)", counted(rounds_, "run")),
      std::min(share, 1.0));
}

std::optional<TrialResult> TrialRunner::result() const {
  if (!trial_ || rounds_ == 0) return std::nullopt;
  TrialResult result = trial_->result();
  result.warmup_rounds = plan_.warmup_rounds;
  result.seed = plan_.seed;
  result.is_profiled = meter_.session() != nullptr;
  for (size_t command = 1; command < result.commands.size(); ++command)
    result.commands[command].functions = functions_.changes(command, rounds_);
  return result;
}

}  // namespace reperf
