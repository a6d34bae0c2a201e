#pragma once

#include "analysis/compare/counted_measures.h"
#include "analysis/compare/function_times.h"
#include "analysis/compare/trial.h"
#include "cli/shared/console/console.h"
#include "live/run_meter.h"

namespace reperf {

/// --fail-above, before the measures are known.
struct NamedLimit {
  std::string measure;
  double percent = 0;
};

/// How `compare` runs its commands, and for how long.
struct TrialPlan {
  /// The launcher's programs are the commands, and then the preparations.
  std::vector<std::string> commands;
  /// None, one for all commands, or one for each.
  std::vector<std::string> preparations;
  size_t warmup_rounds = 1;
  std::optional<size_t> rounds;
  std::optional<Milliseconds> time_limit;
  double precision_percent = TrialGoal().precision_percent;
  BoundMetrics metrics;
  std::vector<NamedLimit> limits;
  u64 seed = 0;
  bool ignores_failure = false;
};

/// Runs a trial's rounds until there is a reason to stop.
class TrialRunner {
 public:
  /// The arguments must outlive it.
  TrialRunner(const TrialPlan& plan, const Launcher& launcher, RunMeter& meter);

  /// Throws if a command fails.
  TrialEnd run();
  /// Of the whole rounds so far; nothing if there is none.
  [[nodiscard]] std::optional<TrialResult> result() const;

 private:
  /// These return nothing, or false, once interrupted.
  std::optional<MeteredRun> run_program(size_t program);
  bool run_round(bool counts);

  void start_trial(const MeteredRun& first);
  std::optional<TrialEnd> reason_to_stop(Trial& trial);
  void show_progress();

  const TrialPlan& plan_;
  const Launcher& launcher_;
  RunMeter& meter_;
  std::mt19937_64 random_;
  Clock::time_point started_ = Clock::now();
  size_t rounds_ = 0;
  bool discards_stdout_ = false;
  /// Unset until a run has shown what the measures are.
  std::optional<Trial> trial_;
  std::vector<TrialMeasure> measures_;
  FunctionTimes functions_;
  ProgressLine progress_;
};

}  // namespace reperf
