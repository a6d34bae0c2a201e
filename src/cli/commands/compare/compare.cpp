#include <unistd.h>

#include <csignal>
#include <tuple>

#include "base/clock_reading.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/commands/commands.h"
#include "cli/commands/compare/trial_runner.h"
#include "cli/shared/export/output_guard.h"
#include "cli/shared/input/input_options.h"
#include "cli/shared/running/metric_options.h"
#include "cli/shared/running/target_options.h"
#include "kernel/events/event_parser.h"
#include "output/compare/trial_data.h"
#include "output/compare/trial_text.h"

namespace reperf {
namespace {

/// The commands are called A to Z.
constexpr size_t kMostCommands = 26;
/// The exit status for --fail-above. That of an error is 1.
constexpr int kLimitExceeded = 2;
constexpr std::string_view kNoShell = "none";

struct CompareRequest {
  TrialPlan plan;
  MetricOptions metrics;
  Arguments names;
  /// Unset: a shell is used only if a command needs one.
  std::optional<std::string> shell;
  bool profiles = false;
  std::optional<std::string> json;
  std::optional<std::string> page;
  /// The options for events and metrics. They may load large tables, so they wait for the
  /// launcher's fork.
  std::vector<std::function<void()>> postponed;
};

NamedLimit parse_limit(std::string_view text) {
  const size_t equals = text.rfind('=');
  std::string_view number = text.substr(equals + 1);
  if (number.ends_with('%')) number.remove_suffix(1);
  const double percent = parse_real(number).value_or(-1);
  if (!(percent >= 0 && percent <= 1e6))
    throw Error(formatted("'{}' is not a limit", printable(text)),
                "Write 5% for the elapsed time, or name a measure, as in peak-memory=10%.");
  return {std::string(equals == std::string_view::npos ? "elapsed" : text.substr(0, equals)),
          percent};
}

OptionTable running_options(CompareRequest& request) {
  TrialPlan& plan = request.plan;
  return {
      number_option("w,warmup", "N", "Runs of each that do not count (default: 1)",
                    plan.warmup_rounds),
      number_option("r,runs", "N", "Run each N times, sure or not", plan.rounds, 1),
      valued("t,time-limit", "SECONDS",
             "Start no more runs after this long (default: 30, or more for slow commands)",
             [&](std::string_view text) {
               if (text.ends_with('s')) text.remove_suffix(1);
               plan.time_limit = parse_interval(text);
             }),
      percent_option("precision", "Do not run on to find a smaller change (default: 2%)",
                     plan.precision_percent),
      repeated_option("p,prepare", "COMMAND",
                      "Run this before each run; give one, or one for each command",
                      plan.preparations),
      text_option("S,shell", "SHELL",
                  "Run in this, or in none (default: sh, if a command needs one)", request.shell),
      {"N", Takes::nothing, "", "The same as --shell none",
       [&](std::string_view) { request.shell = kNoShell; }},
      flag("i,ignore-failure", "Accept any exit status", plan.ignores_failure),
      number_option("seed", "N", "Choose the order of the runs (default: at random)", plan.seed),
  };
}

OptionTable result_options(CompareRequest& request) {
  return {
      flag("profile", "Find the functions whose time has changed", request.profiles),
      valued("fail-above", "[MEASURE=]PERCENT",
             "Exit with 2 if the elapsed time, or that measure, rose by more",
             [&](std::string_view text) { request.plan.limits.push_back(parse_limit(text)); }),
      repeated_option("n,name", "NAME", "Show this in place of a command; give one for each",
                      request.names),
      {"json", Takes::attached_value, "FILE", "Print JSON instead, or also keep it in FILE",
       [&](std::string_view path) { request.json = path.empty() ? "-" : path; }},
      text_option("html", "FILE", "Also write a page", request.page),
  };
}

OptionTable postponing(OptionTable table, CompareRequest& request) {
  for (Option& option : table) {
    option.apply = [&request, apply = option.apply](std::string_view value) {
      request.postponed.emplace_back([apply, text = std::string(value)] { apply(text); });
    };
  }
  return table;
}

/// A word such as "result.json" after a bare --json is its file, and no command.
void take_json_path(CompareRequest& request, const Arguments& command_line) {
  const auto option = std::ranges::find(command_line, "--json");
  if (command_line.end() - option < 2) return;
  const std::string& word = option[1];
  if (word.ends_with(".json") && word.find(' ') == std::string::npos &&
      std::erase(request.plan.commands, word) > 0)
    request.json = word;
}

void check_request(const CompareRequest& request) {
  const size_t commands = request.plan.commands.size();
  if (commands < 2 || commands > kMostCommands) {
    throw Error(formatted("compare needs from 2 to {} commands", kMostCommands),
                "Quote each, as in: reperf compare 'gzip -1 -c FILE' 'gzip -9 -c FILE'. To time "
                "one, use 'reperf stat -r 10'.");
  }
  for (const std::string& line : request.plan.commands) {
    if (trim(line).empty()) throw Error("a command is empty", "Name a program, as in 'sleep 1'.");
  }
  if (const size_t count = request.plan.preparations.size(); count > 1 && count != commands)
    throw Error(formatted("--prepare is given {} times for {} commands", count, commands),
                "Give it once for all, or once for each.");
  if (!request.names.empty() && request.names.size() != commands)
    throw Error(
        formatted("there are {} commands, but {}", commands, counted(request.names.size(), "name")),
        "Give --name once for each.");
  if (request.json && request.json == request.page)
    throw Error("--json and --html would go to the same place", "Give each a file of its own.");
}

/// Empty for no shell. If one command needs a shell, all get one, so that all pay for its start.
std::string choose_shell(const CompareRequest& request) {
  if (request.shell) return request.shell == kNoShell ? "" : *request.shell;
  return std::ranges::any_of(request.plan.commands, needs_shell) ? "/bin/sh" : "";
}

std::vector<Program> programs_to_launch(const TrialPlan& plan, const std::string& shell) {
  std::vector<Program> programs;
  for (const std::string& line : plan.commands)
    programs.push_back(shell.empty() ? direct_program(line) : program_in_shell(shell, line));
  for (const std::string& line : plan.preparations)
    programs.push_back(program_in_shell(shell.empty() ? "/bin/sh" : shell, line));
  return programs;
}

/// Where --json or --html goes. It is opened first, so that no trial is run in vain.
class KeptResult {
 public:
  using Writer = void (*)(const Sink&, const TrialResult&);

  KeptResult(const std::optional<std::string>& path, Writer writer)
      : writer_(writer), is_printed_(path == "-") {
    if (path && !is_printed_) file_.emplace(*path, guard_output(*path, {}));
  }

  void write(const TrialResult& result) {
    if (is_printed_) writer_(print, result);
    if (!file_) return;
    fail_on_file_size_limit();
    writer_([this](std::string_view text) { file_->write(text); }, result);
    file_->publish();
  }

 private:
  Writer writer_;
  bool is_printed_;
  std::optional<ReplacingFile> file_;
};

struct TrialOutcome {
  std::optional<TrialResult> result;
  int interrupted_by = 0;
};

TrialOutcome run_trial(const CompareRequest& request, const TargetOptions& targets,
                       Launcher& launcher) {
  InputOptions input;
  RunEnvironment environment({}, print_note);
  RunMeter meter(launcher, environment, targets.events(), {.opening = targets.opening()});
  if (request.profiles) {
    CaptureOptions capture = targets.capture({}, {}, {});
    capture.events = parse_events("cpu-clock", targets.sources());
    input.set_jobs(1);
    meter.sample(
        std::move(capture), targets.sources(), FunctionTimes::profile_options(),
        [&](Recording recording) { return input.start(std::move(recording), false, true); });
  }
  TrialRunner runner(request.plan, launcher, meter);
  TrialEnd end = TrialEnd::interrupted;
  std::exception_ptr failure;
  try {
    end = runner.run();
  } catch (const Error&) {
    failure = std::current_exception();
  }
  // A signal to our whole group ends the command too, which is no failure of its own.
  TrialOutcome outcome{.result = runner.result(), .interrupted_by = meter.finish()};
  if (failure && outcome.interrupted_by == 0) std::rethrow_exception(failure);
  if (outcome.result) outcome.result->end = end;
  if (const Session* session = meter.session()) std::ignore = input.conclude(*session);
  return outcome;
}

int status_for_limits(const TrialResult& result) {
  int status = 0;
  for (const LimitResult& limit : result.limits) {
    if (limit.verdict != LimitVerdict::kept) print_note(limit_text(result, limit));
    if (limit.verdict == LimitVerdict::exceeded) status = kLimitExceeded;
    if (limit.verdict == LimitVerdict::untested) status = std::max(status, 1);
  }
  return status;
}

int run_compare(CompareRequest& request, TargetOptions& targets, const Invocation& call) {
  request.plan.commands = call.operands;
  take_json_path(request, call.command_line);
  check_request(request);
  const std::string shell = choose_shell(request);
  std::optional<Launcher> launcher(std::in_place, programs_to_launch(request.plan, shell));
  for (const auto& apply : request.postponed) apply();
  request.metrics.planning().merges_core_kinds = true;
  request.plan.metrics = request.metrics.add_events(targets, {}, print_note);
  KeptResult json(request.json, write_trial_json);
  KeptResult page(request.page, write_trial_page);

  auto [result, interrupted_by] = run_trial(request, targets, *launcher);
  launcher.reset();
  if (!result) {
    print_note("Stopped before each command had been measured once.");
    if (interrupted_by != 0) throw EndBySignal{interrupted_by};
    return 1;
  }
  result->shell = shell;
  for (size_t index = 0; index < result->commands.size(); ++index) {
    CommandResult& command = result->commands[index];
    command.name = request.names.empty() ? std::string(1, static_cast<char>('A' + index))
                                         : request.names[index];
    if (request.names.empty()) command.line = request.plan.commands[index];
  }
  json.write(*result);
  page.write(*result);
  const std::string text = request.json == "-" || request.page == "-" ? "" : trial_text(*result);
  // The exit status must reflect --fail-above even if the reader of the text has gone.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  try {
    print(text);
  } catch (const OutputClosed&) {
  }
  const int status = status_for_limits(*result);
  if (interrupted_by != 0) throw EndBySignal{interrupted_by};
  return status;
}

}  // namespace

Command compare_command() {
  const auto targets = std::make_shared<TargetOptions>();
  const auto request = std::make_shared<CompareRequest>();
  request->plan.seed = raw(time_on(CLOCK_REALTIME)) % std::numeric_limits<i32>::max();
  return {.usage = "[OPTIONS] 'COMMAND A' 'COMMAND B'...",
          .description =
              "Runs the commands in turns until it is sure how each compares with the first.\n"
              "Gives elapsed time, CPU time, peak memory and any events or metrics as ratios.",
          .options = running_options(*request) +
                     postponing(targets->event_options() + request->metrics.options(), *request) +
                     result_options(*request),
          .operands = Operands::mixed,
          .run = [=](const Invocation& call) { return run_compare(*request, *targets, call); }};
}

}  // namespace reperf
