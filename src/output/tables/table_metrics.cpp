#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "output/tables/table_writers.h"

namespace reperf {
namespace {

using MetricLabels = std::vector<std::string>;

bool is_metric_label(ColumnType type) {
  return type == ColumnType::text || type == ColumnType::flag || type == ColumnType::id;
}

std::string_view metric_type(ColumnType type) {
  if (type == ColumnType::distribution) return "histogram";
  return type == ColumnType::count || type == ColumnType::nanoseconds ? "counter" : "gauge";
}

/// The format also escapes line feeds, but a table's text has none.
std::string metric_label(std::string_view name, std::string_view value) {
  std::string label = formatted("{}=\"", name);
  for (const char c : value) {
    if (c == '"' || c == '\\') label += '\\';
    label += c;
  }
  return label + '"';
}

MetricLabels labels_of_row(const Table& table, const TableRow& row) {
  MetricLabels labels;
  for (size_t index = 0; index < row.size(); ++index) {
    const TableColumn& column = table.columns()[index];
    if (is_metric_label(column.type) && !std::holds_alternative<std::monostate>(row[index]))
      labels.push_back(metric_label(column.name, cell_data(column, row[index])));
  }
  return labels;
}

template <class Number>
std::string metric_line(std::string_view name, const MetricLabels& labels, Number value) {
  if (labels.empty()) return formatted("{} {}\n", name, value);
  return formatted("{}{{{}}} {}\n", name, join(labels, ","), value);
}

template <class Number>
double metric_seconds(Number nanos) {
  return static_cast<double>(nanos) / kNanosPerSecond;
}

std::string histogram_lines(const std::string& name, MetricLabels labels,
                            const Durations& durations) {
  // Powers of four, from a microsecond to a second. They are bounds of our own bins, so exact.
  constexpr u64 kFirstBound = 1 << 10;
  constexpr u64 kLastBound = 1 << 30;
  const std::vector<Durations::Bin> bins = durations.bins();
  std::string text;
  labels.emplace_back();
  for (u64 bound = kFirstBound; bound <= kLastBound; bound *= 4) {
    u64 count = 0;
    for (const Durations::Bin& bin : bins) count += bin.until <= bound ? bin.count : 0;
    labels.back() = metric_label("le", formatted("{}", metric_seconds(bound)));
    text += metric_line(name + "_bucket", labels, count);
  }
  labels.back() = metric_label("le", "+Inf");
  text += metric_line(name + "_bucket", labels, durations.count());
  labels.pop_back();
  return text + metric_line(name + "_sum", labels, metric_seconds(durations.total())) +
         metric_line(name + "_count", labels, durations.count());
}

std::string metric_lines(const std::string& name, const MetricLabels& labels, ColumnType type,
                         const TableCell& cell) {
  const auto line = [&](auto number) {
    return type == ColumnType::nanoseconds ? metric_line(name, labels, metric_seconds(number))
                                           : metric_line(name, labels, number);
  };
  if (const auto* durations = std::get_if<Durations>(&cell))
    return histogram_lines(name, labels, *durations);
  if (const auto* count = std::get_if<u64>(&cell)) return line(*count);
  if (const auto* real = std::get_if<double>(&cell)) return line(*real);
  return {};
}

}  // namespace

std::string table_metrics(const Table& table, std::string_view prefix) {
  std::vector<MetricLabels> labels;
  labels.reserve(table.rows().size());
  // Every column repeats them, so they are joined once.
  for (const TableRow& row : table.rows()) {
    const MetricLabels own = labels_of_row(table, row);
    labels.push_back(own.empty() ? own : MetricLabels{join(own, ",")});
  }
  std::string text;
  for (size_t index = 0; index < table.columns().size(); ++index) {
    const TableColumn& column = table.columns()[index];
    if (is_metric_label(column.type)) continue;
    const std::string name = formatted("{}_{}", prefix, column.name);
    text += formatted("# HELP {0} {1}\n# TYPE {0} {2}\n", name, column.heading,
                      metric_type(column.type));
    for (size_t row = 0; row < labels.size(); ++row)
      text += metric_lines(name, labels[row], column.type, table.rows()[row][index]);
  }
  return text;
}

}  // namespace reperf
