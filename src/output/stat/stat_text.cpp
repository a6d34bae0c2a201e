#include "output/stat/stat_text.h"

#include <cmath>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "output/stat/stat_fields.h"

namespace reperf {
namespace {

constexpr size_t kValueWidth = 18;
constexpr size_t kNameWidth = 32;
constexpr size_t kUncountedNameWidth = 25;
constexpr size_t kMetricWidth = 35;

double running_percent(const StatRow& row) {
  if (row.running_nanos == row.enabled_nanos) return 100;
  return 100.0 * static_cast<double>(row.running_nanos) / static_cast<double>(row.enabled_nanos);
}

std::string value_text(const StatRow& row, int decimals) {
  if (row.state == CountState::counted) return formatted("{:.{}f}", row.value, decimals);
  return row.state == CountState::not_supported ? "<not supported>" : "<not counted>";
}

class RowFormatter {
 public:
  RowFormatter(const StatTable& table, const StatStyle& style)
      : table_(table), style_(style), leading_(table, style), has_cgroups_(has_cgroups(table)) {
    for (const EventSpec& event : table.events)
      unit_width_ = std::max(unit_width_, event.unit.size());
  }

  [[nodiscard]] std::string format(const StatRow& row) const {
    const EventSpec& event = table_.events[row.event];
    if (style_.format == StatFormat::json) return json(row, event);
    const std::string value = value_text(row, std::floor(event.scale) != event.scale ? 2 : 0);
    return style_.format == StatFormat::csv ? csv(row, event, value) : text(row, event, value);
  }

 private:
  [[nodiscard]] std::string text(const StatRow& row, const EventSpec& event,
                                 const std::string& value) const {
    const bool counted = row.state == CountState::counted;
    std::string line = leading_.text(row);
    line +=
        formatted("{:>{}} {:<{}} {:<{}}", counted ? grouped(value) : value, kValueWidth, event.unit,
                  unit_width_, printable(event.name), counted ? kNameWidth : kUncountedNameWidth);
    if (has_cgroups_) line += ' ' + printable(event.cgroup);

    const size_t metric_column = line.size();
    const std::span<const RowMetric> further = further_metrics(row);
    if (further.size() == row.metrics.size()) line.append(kMetricWidth, ' ');
    for (const RowMetric& metric :
         std::span(row.metrics).first(row.metrics.size() - further.size())) {
      if (&metric != row.metrics.data()) line += '\n' + std::string(metric_column, ' ');
      line += metric_text(metric);
    }
    if (table_.runs > 1 && row.noise > 0) line += formatted("  ( +-{:6.2f}% )", 100 * row.noise);
    if (row.running_nanos != row.enabled_nanos)
      line += formatted("  ({:.2f}%)", running_percent(row));
    for (const RowMetric& metric : further) {
      line += formatted("\n{:<{}}{}", leading_.text(row), metric_column, metric_text(metric));
      if (metric.seen < 1) line += formatted("  ({:.2f}%)", 100 * metric.seen);
    }
    return line + '\n';
  }

  static std::string metric_text(const RowMetric& metric) {
    const std::string figure =
        formatted("{:>{}.{}f}{}", metric.value, metric.number || metric.decimals != 2 ? 8 : 7,
                  metric.decimals, metric.is_percentage ? "%" : "");
    return formatted("{:<{}}",
                     formatted(" # {} {}{}", figure, metric.unit,
                               metric.passes_threshold.value_or(false) ? " (!)" : ""),
                     kMetricWidth);
  }

  /// The metrics that were asked for and need lines of their own: all but the first, and that too
  /// if it saw less of the run than the row's count did.
  static std::span<const RowMetric> further_metrics(const StatRow& row) {
    if (row.metrics.empty() || !row.metrics[0].number) return {};
    const bool saw_as_much = std::abs(100 * row.metrics[0].seen - running_percent(row)) < 0.005;
    return std::span(row.metrics).subspan(saw_as_much ? 1 : 0);
  }

  [[nodiscard]] std::string csv(const StatRow& row, const EventSpec& event,
                                const std::string& value) const {
    const auto field = [&](std::string_view name) {
      return stat_name_field(name, style_.separator);
    };
    std::vector<std::string> fields = leading_.csv(row);
    const auto leading = static_cast<std::ptrdiff_t>(fields.size());
    fields.insert(fields.end(), {value, field(event.unit), field(event.name)});
    if (has_cgroups_) fields.push_back(field(event.cgroup));
    if (table_.runs > 1) fields.push_back(formatted("{:.2f}%", 100 * row.noise));
    fields.insert(fields.end(), {std::to_string(row.running_nanos),
                                 formatted("{:.2f}", running_percent(row)), "", ""});

    // A further metric gets a line of its own, with the count's fields left empty.
    const size_t further = further_metrics(row).size();
    std::string lines = further == row.metrics.size() ? join(fields, style_.separator) + '\n' : "";
    for (const RowMetric& metric : row.metrics) {
      if (!lines.empty()) std::fill(fields.begin() + leading, fields.end(), "");
      if (metric.number) fields[fields.size() - 3] = formatted("{:.2f}", 100 * metric.seen);
      if (metric.number && has_cgroups_) fields[leading + 3] = field(event.cgroup);
      fields[fields.size() - 2] = formatted("{:.{}f}", metric.value, metric.decimals);
      fields.back() = metric.number ? field(metric.unit) : short_unit(metric);
      lines += join(fields, style_.separator) + '\n';
    }
    return lines;
  }

  template <class Fill>
  [[nodiscard]] std::string json_line(const StatRow& row, Fill fill) const {
    return stat_json_line([&](JsonWriter& writer) {
      leading_.write_json(writer, row);
      fill(writer);
    });
  }

  [[nodiscard]] std::string json(const StatRow& row, const EventSpec& event) const {
    const std::span<const RowMetric> further = further_metrics(row);
    std::string lines = json_line(row, [&](JsonWriter& writer) {
      write_count(writer, row, event);
      write_metric(writer, further.size() < row.metrics.size() ? row.metrics[0] : RowMetric{});
    });
    for (const RowMetric& metric : further) {
      lines += json_line(row, [&](JsonWriter& writer) {
        if (has_cgroups_) writer.key("cgroup").verbatim(json_string(event.cgroup));
        writer.key("pcnt-running").verbatim(formatted("{:.2f}", 100 * metric.seen));
        write_metric(writer, metric);
      });
    }
    return lines;
  }

  void write_count(JsonWriter& writer, const StatRow& row, const EventSpec& event) const {
    // Values go in as perf writes them: with its decimals, and "<not counted>" unescaped.
    const auto add = [&](std::string_view key, const std::string& value) {
      writer.key(key).verbatim(value);
    };
    add("counter-value", json_string(value_text(row, 6)));
    add("unit", json_string(event.unit));
    add("event", json_string(event.name));
    if (has_cgroups_) add("cgroup", json_string(event.cgroup));
    if (table_.runs > 1) add("variance", formatted("{:.2f}", 100 * row.noise));
    add("event-runtime", std::to_string(row.running_nanos));
    add("pcnt-running", formatted("{:.2f}", running_percent(row)));
  }

  static void write_metric(JsonWriter& writer, const RowMetric& metric) {
    writer.key("metric-value")
        .verbatim(std::isnan(metric.value)
                      ? "null"
                      : formatted("{:.{}f}", metric.value, std::max(6, metric.decimals)));
    writer.key("metric-unit")
        .verbatim(
            json_string(metric.number || metric.unit.empty() ? metric.unit : short_unit(metric)));
    if (!metric.pmu.empty()) writer.key("metric-pmu").value(metric.pmu);
    if (metric.passes_threshold)
      writer.key("metric-threshold")
          .value(std::string_view(*metric.passes_threshold ? "bad" : "good"));
  }

  static std::string short_unit(const RowMetric& metric) {
    return metric.unit.substr(metric.unit.find_first_not_of("% "));
  }

  [[nodiscard]] std::string grouped(std::string digits) const {
    for (size_t at = std::min(digits.find('.'), digits.size()); at > 3;)
      digits.insert(at -= 3, style_.thousands_separator);
    return digits;
  }

  const StatTable& table_;
  const StatStyle& style_;
  LeadingFields leading_;
  bool has_cgroups_;
  size_t unit_width_ = 4;
};

/// --table: each run's time, with a bar for how far it is from the mean.
std::string table_of_runs(const StatTable& table, int decimals) {
  constexpr double kLongestBar = 40;
  const double mean = static_cast<double>(table.elapsed_nanos) / kNanosPerSecond;
  const std::string indent(18 - std::min<size_t>(formatted("{:.{}f}", mean, decimals).size(), 17),
                           ' ');
  std::string text = indent + "# Table of individual measurements:\n";
  for (const u64 nanos : table.run_nanos) {
    const double seconds = static_cast<double>(nanos) / kNanosPerSecond;
    const double bar =
        std::min(kLongestBar, 1 + 20 * std::abs(seconds - mean) / std::max(seconds, 1e-9));
    text += formatted(" {:17.{}f} ({:+.{}f}) {}\n", seconds, decimals, seconds - mean, decimals,
                      std::string(static_cast<size_t>(bar), '#'));
  }
  return formatted("{}\n{}# Final result:\n", text, indent);
}

std::string footer(const StatTable& table, const StatStyle& style) {
  const auto line = [](u64 nanos, std::string_view what) {
    return formatted(" {} seconds {}\n", stat_seconds_text(nanos, 7), what);
  };
  if (table.runs > 1) {
    const double mean = static_cast<double>(table.elapsed_nanos) / kNanosPerSecond;
    const double error = mean * table.elapsed_noise;
    // Two digits more than the first one that is uncertain.
    const int decimals =
        error > 0 ? std::clamp(static_cast<int>(std::ceil(-std::log10(error))) + 2, 2, 9) : 9;
    return (style.lists_runs ? table_of_runs(table, decimals) : "") +
           formatted(" {:17.{}f} +- {:.{}f} seconds time elapsed  ( +-{:6.2f}% )\n\n", mean,
                     decimals, error, decimals, 100 * table.elapsed_noise);
  }
  std::string text = line(table.elapsed_nanos, "time elapsed") + '\n';
  if (table.command)
    text +=
        line(table.command->user_nanos, "user") + line(table.command->system_nanos, "sys") + "\n\n";
  return text;
}

}  // namespace

std::string format_stat(const StatTable& table, const StatStyle& style, std::string_view title) {
  const RowFormatter formatter(table, style);
  std::string rows;
  for (const StatRow& row : table.rows) rows += formatter.format(row);
  return frame_stat_rows(rows, table, style, title);
}

std::string frame_stat_rows(const std::string& rows, const StatTable& table, const StatStyle& style,
                            std::string_view title) {
  if (style.format != StatFormat::text || style.intervals) return rows;
  return formatted("\n Performance counter stats for {}{}:\n\n{}{}{}", title,
                   table.runs > 1 ? formatted(" ({} runs)", table.runs) : "", rows,
                   rows.empty() ? "" : "\n", footer(table, style));
}

std::string format_interval_heading(const StatTable& table, const StatStyle& style) {
  if (style.format != StatFormat::text) return {};
  return LeadingFields(table, style).text_heading() + "            counts unit events\n";
}

}  // namespace reperf
