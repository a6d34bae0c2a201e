#include "output/compare/trial_text.h"

#include <cmath>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "output/tables/table_writers.h"

namespace reperf {
namespace {

constexpr size_t kMostChangedFunctions = 20;
constexpr size_t kMostFunctionWidth = 60;
/// From this ratio on, a multiple is easier to read than a percentage.
constexpr double kLeastMultiple = 2;

std::string four_digits(double value) {
  const double size = std::abs(value);
  if (size > 0 && size < 0.01) return formatted("{:.3g}", value);
  const bool is_whole = size >= 1000 || value == std::round(value);
  return formatted("{:.{}f}", value, is_whole ? 0 : size >= 100 ? 1 : size >= 10 ? 2 : 3);
}

std::string run_time_text(double nanos) {
  return nanos >= 1e9 ? four_digits(nanos / 1e9) + " s" : four_digits(nanos / 1e6) + " ms";
}

std::string measure_text(const TrialMeasure& measure, double value) {
  if (std::isnan(value)) return "not counted";
  if (measure.kind == MeasureKind::nanoseconds) return run_time_text(value);
  if (measure.kind == MeasureKind::bytes) return four_digits(value / kMiB) + " MiB";
  return four_digits(value) + (measure.unit.empty() ? "" : " " + measure.unit);
}

std::string ratio_as_percent(double ratio) {
  const double percent = 100 * std::abs(ratio - 1);
  return formatted("{:.{}f}%", std::max(percent, 0.01), percent < 1 ? 2 : 1);
}

/// Between the two numbers, whichever is larger.
double multiple_of(double ratio) { return std::max(ratio, 1 / ratio); }

/// The largest change that the interval leaves possible.
std::string largest_change_text(const Estimate& ratio) {
  if (const double most = std::max(ratio.high, 1 / ratio.low); most >= kLeastMultiple)
    return std::isinf(most) ? "" : formatted("a factor of {:.1f}", most);
  return ratio_as_percent(ratio.high - 1 > 1 - ratio.low ? ratio.high : ratio.low);
}

TableCell ratio_interval_cell(const Change& ratio) {
  if (ratio.verdict == ChangeVerdict::too_few_runs || std::isinf(ratio.estimate.low)) return {};
  return formatted("{:.3f} to {:.3f}", ratio.estimate.low, ratio.estimate.high);
}

std::string measures_table(const TrialResult& result, const CommandResult& other) {
  const CommandResult& first = result.commands[0];
  Table table({{"measure", ColumnType::text, "Measure"},
               {"before", ColumnType::text, printable(first.name)},
               {"after", ColumnType::text, printable(other.name)},
               {"ratio", ColumnType::real, "Ratio", 3},
               {"interval", ColumnType::text, "Interval"},
               {"verdict", ColumnType::text, ""}});
  for (size_t index = 0; index < result.measures.size(); ++index) {
    const TrialMeasure& measure = result.measures[index];
    const std::optional<Change>& ratio = other.measures[index].ratio;
    table.add_row({measure.name, measure_text(measure, first.measures[index].median),
                   measure_text(measure, other.measures[index].median),
                   ratio ? TableCell(ratio->estimate.centre) : TableCell(),
                   ratio ? ratio_interval_cell(*ratio) : TableCell(),
                   ratio ? ratio_verdict_text(*ratio) : ""});
  }
  return table_text(table);
}

std::string functions_table(const CommandResult& first, const CommandResult& other) {
  Table table({{"change", ColumnType::real, "Change (ms)", 2, true},
               {"interval", ColumnType::text, "Interval"},
               {"before", ColumnType::real, printable(first.name)},
               {"after", ColumnType::real, printable(other.name)},
               {.name = "function", .heading = "Function", .most_width = kMostFunctionWidth},
               {"binary", ColumnType::text, "Shared Object"}});
  size_t changed = 0;
  for (const FunctionChange& function : other.functions) {
    if (!function.difference.is_real() || ++changed > kMostChangedFunctions) continue;
    const auto [centre, low, high] = function.difference.estimate;
    table.add_row({centre / 1e6, formatted("{:+.2f} to {:+.2f}", low / 1e6, high / 1e6),
                   function.before / 1e6, function.after / 1e6, function.name, function.binaries});
  }
  if (other.functions.empty()) return "# There are no samples of functions.\n";
  if (other.functions[0].difference.verdict == ChangeVerdict::too_few_runs && changed == 0)
    return "# There were too few runs to judge functions.\n";
  if (changed == 0) return "# No function changed by more than the spread between runs.\n";
  std::string text = table_text(table);
  if (changed > kMostChangedFunctions)
    text += formatted("# {} more changed; --json has all.\n", changed - kMostChangedFunctions);
  if (const size_t rest = other.functions.size() - changed; rest > 0)
    text += formatted("# Within the spread between runs: {}.\n", counted(rest, "other function"));
  return text;
}

std::string_view ending_text(TrialEnd end) {
  switch (end) {
    case TrialEnd::sure: return ", until the answer was sure";
    case TrialEnd::time_limit: return ", until the time limit";
    case TrialEnd::interrupted: return ", until interrupted";
    case TrialEnd::runs: break;
  }
  return "";
}

}  // namespace

std::string ratio_verdict_text(const Change& ratio) {
  const double centre = ratio.estimate.centre;
  if (ratio.verdict == ChangeVerdict::too_few_runs) return "too few runs to tell";
  if (ratio.verdict == ChangeVerdict::no_difference) {
    const std::string bound = largest_change_text(ratio.estimate);
    return bound.empty() ? "no difference found" : formatted("no difference (within {})", bound);
  }
  if (std::isinf(centre)) return "more, from none";
  if (centre >= kLeastMultiple) return formatted("{:.2f} times as much", centre);
  return ratio_as_percent(centre) + (ratio.verdict == ChangeVerdict::more ? " more" : " less");
}

std::string trial_conclusion(const TrialResult& result, size_t command) {
  const std::string first = printable(result.commands[0].name);
  const std::string other = printable(result.commands[command].name);
  const Change ratio = result.commands[command].measures[kElapsedMeasure].ratio.value_or(Change());
  const auto [centre, low, high] = ratio.estimate;
  if (ratio.verdict == ChangeVerdict::too_few_runs)
    return formatted("There were too few runs to tell {} from {}.", other, first);
  if (ratio.verdict == ChangeVerdict::no_difference) {
    return formatted(
        "{} and {} show no difference in elapsed time; any that was missed is within {}.", first,
        other, largest_change_text(ratio.estimate));
  }
  const bool is_slower = ratio.verdict == ChangeVerdict::more;
  const auto [nearest, furthest] = is_slower ? std::pair(low, high) : std::pair(high, low);
  if (multiple_of(centre) >= kLeastMultiple) {
    return formatted("{} is {:.2f} times {} than {} ({:.2f} to {:.2f}).", other,
                     multiple_of(centre), is_slower ? "slower" : "faster", first,
                     multiple_of(nearest), multiple_of(furthest));
  }
  return formatted("{} is {} than {}: it takes {} {} time ({} to {}).", other,
                   is_slower ? "slower" : "faster", first, ratio_as_percent(centre),
                   is_slower ? "more" : "less", ratio_as_percent(nearest),
                   ratio_as_percent(furthest));
}

std::vector<std::string> trial_facts(const TrialResult& result) {
  std::vector<std::string> facts{formatted("{} of each in random order, after {} to warm up{}",
                                           counted(result.rounds, "run"), result.warmup_rounds,
                                           ending_text(result.end))};
  if (!result.shell.empty())
    facts.push_back(formatted("The figures include the shell, {}", printable(result.shell)));
  if (result.is_profiled) facts.emplace_back("The figures include the cost of sampling");
  facts.push_back(formatted("Medians, and ratios whose intervals all hold with {:g}% confidence",
                            100 * (1 - kTrialRisk)));
  return facts;
}

std::vector<std::string> trial_caveats(const TrialResult& result) {
  bool lacks_runs = false;
  bool hides_waits = false;
  for (const CommandResult& command : std::span(result.commands).subspan(1)) {
    const Change elapsed = command.measures[kElapsedMeasure].ratio.value_or(Change());
    const Change cpu = command.measures[kCpuMeasure].ratio.value_or(Change());
    const auto moved = [&](size_t measure, double ratio) {
      return result.commands[0].measures[measure].median * std::abs(ratio - 1);
    };
    lacks_runs = lacks_runs || elapsed.verdict == ChangeVerdict::too_few_runs;
    hides_waits =
        hides_waits || (elapsed.is_real() && 2 * moved(kCpuMeasure, cpu.estimate.centre) <
                                                 moved(kElapsedMeasure, elapsed.estimate.centre));
  }
  std::vector<std::string> caveats;
  if (lacks_runs) {
    caveats.push_back(formatted("An interval needs about ten runs of each command.{}",
                                result.end == TrialEnd::runs         ? " Raise --runs."
                                : result.end == TrialEnd::time_limit ? " Raise --time-limit."
                                                                     : ""));
  } else if (result.end == TrialEnd::time_limit) {
    caveats.emplace_back("For narrower intervals, raise --time-limit or quieten the machine.");
  }
  if (result.is_profiled && hides_waits) {
    caveats.emplace_back(
        "CPU time explains less than half of the change. 'reperf record --wall' shows the waits.");
  }
  return caveats;
}

std::string limit_text(const TrialResult& result, const LimitResult& limit) {
  const CommandResult& command = result.commands[limit.command];
  const Change ratio = command.measures[limit.limit.measure].ratio.value_or(Change());
  const std::string subject =
      printable(formatted("'{}' of {}", result.measures[limit.limit.measure].name, command.name));
  if (limit.verdict == LimitVerdict::untested)
    return formatted("{} has too few values to hold against the limit of {:g}%", subject,
                     limit.limit.percent);
  return formatted(
      "{} {} the limit of {:g}%: {}", subject,
      limit.verdict == LimitVerdict::exceeded ? "is above" : "passes, but may be above",
      limit.limit.percent, ratio_verdict_text(ratio));
}

std::string trial_text(const TrialResult& result) {
  std::string text;
  for (const CommandResult& command : result.commands) {
    if (!command.line.empty())
      text += printable(formatted("# {}: {}", command.name, command.line)) + '\n';
  }
  for (const std::string& fact : trial_facts(result)) text += formatted("# {}\n", fact);
  for (size_t index = 1; index < result.commands.size(); ++index) {
    const CommandResult& command = result.commands[index];
    text += '\n' + measures_table(result, command);
    if (result.is_profiled) text += '\n' + functions_table(result.commands[0], command);
    text += formatted("\n{}\n", trial_conclusion(result, index));
  }
  for (const std::string& caveat : trial_caveats(result)) text += caveat + '\n';
  return text;
}

}  // namespace reperf
