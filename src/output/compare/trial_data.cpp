#include "output/compare/trial_data.h"

#include <cmath>

#include "base/strings/text.h"
#include "base/strings/word_table.h"
#include "output/compare/trial_text.h"
#include "output/page/html_page.h"

namespace reperf {
namespace {

constexpr auto kChangeWords =
    word_table<ChangeVerdict>("verdict", {{"too few runs", ChangeVerdict::too_few_runs},
                                          {"no difference", ChangeVerdict::no_difference},
                                          {"less", ChangeVerdict::less},
                                          {"more", ChangeVerdict::more}});
constexpr auto kLimitWords =
    word_table<LimitVerdict>("verdict", {{"kept", LimitVerdict::kept},
                                         {"unsure", LimitVerdict::unsure},
                                         {"exceeded", LimitVerdict::exceeded},
                                         {"untested", LimitVerdict::untested}});
constexpr auto kEndWords = word_table<TrialEnd>("end", {{"sure", TrialEnd::sure},
                                                        {"runs", TrialEnd::runs},
                                                        {"time limit", TrialEnd::time_limit},
                                                        {"interrupted", TrialEnd::interrupted}});

void write_finite(JsonWriter& json, double number) {
  json.value_or_null(std::isfinite(number), number);
}

void write_change(JsonWriter& json, std::string_view name, const Change& change) {
  const bool has_interval = change.verdict != ChangeVerdict::too_few_runs;
  write_finite(json.key(name), change.estimate.centre);
  write_finite(json.key("low"), has_interval ? change.estimate.low : HUGE_VAL);
  write_finite(json.key("high"), has_interval ? change.estimate.high : HUGE_VAL);
  json.key("verdict").value(kChangeWords.word_for(change.verdict));
}

void write_measure(JsonWriter& json, const TrialMeasure& measure, const MeasureResult& result) {
  json.key("name").value(measure.name);
  json.key("unit").value(measure.kind == MeasureKind::nanoseconds ? "ns"
                         : measure.kind == MeasureKind::bytes     ? "bytes"
                                                                  : measure.unit);
  write_finite(json.key("median"), result.median);
  write_finite(json.key("mean"), result.mean);
  write_finite(json.key("min"), result.least);
  write_finite(json.key("max"), result.most);
  if (result.ratio) {
    write_change(json, "ratio", *result.ratio);
    json.key("text").value(ratio_verdict_text(*result.ratio));
  }
  json.key("values").array([&] {
    for (const double value : result.values) write_finite(json, value);
  });
}

void write_function_change(JsonWriter& json, const FunctionChange& function) {
  json.key("name").value(function.name);
  json.key("binary").value(function.binaries);
  json.key("before_ns").value(function.before);
  json.key("after_ns").value(function.after);
  write_change(json, "change_ns", function.difference);
}

void write_compared_command(JsonWriter& json, const TrialResult& result, size_t index) {
  const CommandResult& command = result.commands[index];
  json.key("name").value(command.name);
  if (!command.line.empty()) json.key("command").value(command.line);
  if (index > 0) json.key("conclusion").value(trial_conclusion(result, index));
  json.key("measures").array([&] {
    for (size_t measure = 0; measure < result.measures.size(); ++measure)
      json.object(
          [&] { write_measure(json, result.measures[measure], command.measures[measure]); });
  });
  if (index == 0 || !result.is_profiled) return;
  json.key("functions").array([&] {
    for (const FunctionChange& function : command.functions)
      json.object([&] { write_function_change(json, function); });
  });
}

void write_trial_members(JsonWriter& json, const TrialResult& result) {
  json.key("runs").value(result.rounds);
  json.key("warmup").value(result.warmup_rounds);
  json.key("end").value(kEndWords.word_for(result.end));
  json.key("confidence").value(1 - kTrialRisk);
  json.key("seed").value(result.seed);
  json.key("shell").value_or_null(!result.shell.empty(), result.shell);
  json.key("commands").array([&] {
    for (size_t index = 0; index < result.commands.size(); ++index)
      json.object([&] { write_compared_command(json, result, index); });
  });
  json.key("limits").array([&] {
    for (const LimitResult& each : result.limits) {
      json.object([&] {
        json.key("command").value(result.commands[each.command].name);
        json.key("measure").value(result.measures[each.limit.measure].name);
        json.key("percent").value(each.limit.percent);
        json.key("verdict").value(kLimitWords.word_for(each.verdict));
      });
    }
  });
}

}  // namespace

void write_trial_json(const Sink& sink, const TrialResult& result) {
  sink(json_object_line([&](JsonWriter& json) { write_trial_members(json, result); }));
}

void write_trial_page(const Sink& sink, const TrialResult& result) {
  std::vector<std::string> names;
  names.reserve(result.commands.size());
  for (const CommandResult& command : result.commands)
    names.push_back(printable(command.line.empty() ? command.name : command.line));
  PageFrame frame;
  frame.title = join(std::span(names).subspan(1), ", ") + " against " + names[0];
  for (const CommandResult& command : result.commands) {
    if (!command.line.empty()) frame.facts.push_back(command.name + ": " + printable(command.line));
  }
  for (std::string& fact : trial_facts(result)) frame.facts.push_back(std::move(fact));
  for (const LimitResult& limit : result.limits) {
    if (limit.verdict != LimitVerdict::kept) frame.warnings.push_back(limit_text(result, limit));
  }
  for (std::string& caveat : trial_caveats(result)) frame.warnings.push_back(std::move(caveat));
  write_page(sink, frame, [&](JsonWriter& json) {
    json.key("kind").value("trial");
    write_trial_members(json, result);
  });
}

}  // namespace reperf
