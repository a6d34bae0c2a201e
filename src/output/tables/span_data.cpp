#include "output/tables/span_data.h"

#include <array>
#include "base/formatted.h"
#include "base/text.h"
#include "output/text/json.h"

namespace reperf {
namespace {

/// A column's name, and its value as JSON; empty for null.
using SpanFields = std::vector<std::pair<std::string_view, std::string>>;
using Quote = std::string (*)(std::string_view);

std::string csv_string(std::string_view text) {
  if (text.find_first_of(",\"") == std::string_view::npos) return std::string(text);
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

SpanFields pair_fields(const SpanOwner& owner, const SpanRow& row, const SpanStyle& style,
                       Quote quote) {
  const auto id = [](auto value) {
    return raw(value) < 0 ? std::string() : std::to_string(raw(value));
  };
  const Durations& durations = row.durations;
  SpanFields fields{{"pid", id(owner.pid)},
                    {"owner", owner.pid == Pid::none ? "" : quote(owner.name)},
                    {"vcpu", id(owner.vcpu)},
                    {"tid", id(owner.tid)},
                    {"name", quote(row.name)},
                    {"halt", row.halt ? "true" : "false"},
                    {"count", std::to_string(durations.count())},
                    {"total_ns", std::to_string(durations.total())},
                    {"min_ns", std::to_string(durations.min())},
                    {"max_ns", std::to_string(durations.max())},
                    {"mean_ns", formatted("{:.1f}", durations.mean())}};
  for (const auto& [name, percent] :
       {std::pair("p50_ns", 50.0), {"p99_ns", 99.0}, {"p999_ns", 99.9}}) {
    if (style.percentiles) fields.emplace_back(name, std::to_string(durations.percentile(percent)));
  }
  return fields;
}

std::string bins_json(const Durations& durations) {
  std::vector<std::string> bins;
  for (const Durations::Bin& bin : durations.bins())
    bins.push_back(
        formatted(R"({{"from_ns":{},"until_ns":{},"count":{}}})", bin.from, bin.until, bin.count));
  return formatted("[{}]", join(bins, ","));
}

/// Names hold no control characters, so JSON's escapes are Prometheus's too.
std::string metric_labels(const SpanOwner& owner, const SpanRow& row, bool of_guests) {
  std::string labels = formatted("{}={}", of_guests ? "reason" : "key", json_string(row.name));
  if (owner.pid != Pid::none)
    labels += formatted(R"(,pid="{}",{}={})", raw(owner.pid), of_guests ? "vm" : "process",
                        json_string(owner.name));
  if (owner.tid != Tid::none) labels += formatted(R"(,tid="{}")", raw(owner.tid));
  if (owner.vcpu != Vcpu::unknown) labels += formatted(R"(,vcpu="{}")", raw(owner.vcpu));
  return labels;
}

double to_seconds(u64 nanos) { return static_cast<double>(nanos) / kNanosPerSecond; }

}  // namespace

std::string pair_json(const SpanTable& table, const SpanStyle& style,
                      std::optional<u64> unix_millis) {
  std::vector<std::string> rows;
  for (const SpanSection& section : table.sections) {
    for (const SpanRow& row : section.rows) {
      std::vector<std::string> members;
      for (const auto& [name, value] : pair_fields(section.owner, row, style, json_string))
        members.push_back(formatted("\"{}\":{}", name, value.empty() ? "null" : value));
      if (style.histogram) members.push_back("\"histogram\":" + bins_json(row.durations));
      rows.push_back(formatted("{{{}}}", join(members, ",")));
    }
  }
  return formatted(R"({{{}"title":{},"lost_events":{},"hidden_halts":{},"rows":[{}]}})"
                   "\n",
                   unix_millis ? formatted("\"time_ms\":{},", *unix_millis) : "",
                   json_string(table.title), table.lost_events, table.hidden_halts.count(),
                   join(rows, ","));
}

std::string pair_csv_header(const SpanStyle& style, bool live) {
  std::vector<std::string_view> names;
  for (const auto& [name, value] : pair_fields({}, {}, style, csv_string)) names.push_back(name);
  return formatted("{}{}\n", live ? "time_ms," : "", join(names, ","));
}

std::string pair_csv(const SpanTable& table, const SpanStyle& style,
                     std::optional<u64> unix_millis) {
  std::string text;
  for (const SpanSection& section : table.sections) {
    for (const SpanRow& row : section.rows) {
      std::vector<std::string> cells;
      if (unix_millis) cells.push_back(std::to_string(*unix_millis));
      for (auto& [name, value] : pair_fields(section.owner, row, style, csv_string))
        cells.push_back(std::move(value));
      text += join(cells, ",") + '\n';
    }
  }
  return text;
}

std::string pair_metrics(const SpanTable& table, const SpanStyle& style, std::string_view prefix) {
  // Powers of four, from a microsecond to a second. They are bounds of our own bins, so exact.
  constexpr u64 kFirstBound = 1 << 10;
  constexpr u64 kLastBound = 1 << 30;
  std::string text = formatted(
      "# HELP {0}_lost_events_total Events dropped by full buffers.\n# TYPE {0}_lost_events_total "
      "counter\n"
      "{0}_lost_events_total {1}\n# HELP {0}_seconds Time from each beginning to its end.\n# TYPE "
      "{0}_seconds histogram\n",
      prefix, table.lost_events);
  for (const SpanSection& section : table.sections) {
    for (const SpanRow& row : section.rows) {
      const std::string labels = metric_labels(section.owner, row, style.of_guests);
      const std::vector<Durations::Bin> bins = row.durations.bins();
      for (u64 bound = kFirstBound; bound <= kLastBound; bound *= 4) {
        u64 count = 0;
        for (const Durations::Bin& bin : bins) count += bin.until <= bound ? bin.count : 0;
        text += formatted("{}_seconds_bucket{{{},le=\"{}\"}} {}\n", prefix, labels,
                          to_seconds(bound), count);
      }
      text += formatted(
          "{0}_seconds_bucket{{{1},le=\"+Inf\"}} {2}\n{0}_seconds_sum{{{1}}} "
          "{3}\n{0}_seconds_count{{{1}}} {2}\n",
          prefix, labels, row.durations.count(), to_seconds(row.durations.total()));
    }
  }
  return text;
}

}  // namespace reperf
