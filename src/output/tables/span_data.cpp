#include "output/tables/span_data.h"

#include "output/tables/span_columns.h"
#include "output/tables/table_writers.h"

namespace reperf {
namespace {

template <class Id>
SpanColumn owner_id_column(const char* name, Id SpanOwner::*member) {
  return {{name, ColumnType::id}, [member](const SpanLine& line) {
            const i64 id = raw(line.owner.*member);
            return id < 0 ? TableCell() : TableCell(id);
          }};
}

SpanColumn owner_name_column(const char* name) {
  return {{name}, [](const SpanLine& line) {
            return line.owner.pid == Pid::none ? TableCell() : TableCell(line.owner.name);
          }};
}

SpanColumn row_name_column(const char* name) {
  return {{name}, [](const SpanLine& line) { return line.row.name; }};
}

SpanColumn distribution_column(const char* name) {
  return {{name, ColumnType::distribution, "Time from each beginning to its end."},
          [](const SpanLine& line) { return line.row.durations; }};
}

std::vector<SpanColumn> span_data_columns(const SpanStyle& style) {
  using enum ColumnType;
  std::vector<SpanColumn> columns{
      owner_id_column("pid", &SpanOwner::pid),
      owner_name_column("owner"),
      owner_id_column("vcpu", &SpanOwner::tag),
      owner_id_column("tid", &SpanOwner::tid),
      row_name_column("name"),
      {{"halt", flag}, [](const SpanLine& line) { return line.row.flagged; }},
      {{"count", count}, [](const SpanLine& line) { return line.row.durations.count(); }},
      {{"total_ns", nanoseconds}, [](const SpanLine& line) { return line.row.durations.total(); }},
      {{"min_ns", nanoseconds}, [](const SpanLine& line) { return line.row.durations.min(); }},
      {{"max_ns", nanoseconds}, [](const SpanLine& line) { return line.row.durations.max(); }},
      {{.name = "mean_ns", .type = nanoseconds, .decimals = 1},
       [](const SpanLine& line) { return line.row.durations.mean(); }},
  };
  if (style.percentiles) add_percentile_columns(columns);
  if (style.histogram) columns.push_back(distribution_column("histogram"));
  if (style.syscall_of_row)
    columns.push_back({{"syscall"}, [&style](const SpanLine& line) {
                         return style.syscall_of_row(line.row.name);
                       }});
  return columns;
}

}  // namespace

std::string pair_json(const SpanTable& table, const SpanStyle& style,
                      std::optional<u64> unix_millis) {
  TextBuffer out;
  JsonWriter json(out);
  json.object([&] {
    if (unix_millis) json.key("time_ms").value(*unix_millis);
    json.key("title").value(table.title);
    json.key("lost_events").value(table.lost_events);
    json.key("voided_pairs").value(table.voided_spans);
    json.key("hidden_halts").value(table.hidden.count());
    write_table_json(json.key("rows"), tabulate_spans(table.sections, span_data_columns(style)));
  });
  out.put('\n');
  return std::string(out.text());
}

std::string pair_csv(const SpanTable& table, const SpanStyle& style, std::optional<u64> unix_millis,
                     bool headings) {
  std::vector<SpanColumn> columns = span_data_columns(style);
  if (unix_millis)
    columns.insert(columns.begin(), {{"time_ms", ColumnType::count},
                                     [time = *unix_millis](const SpanLine&) { return time; }});
  return table_csv(tabulate_spans(table.sections, columns), headings);
}

std::string pair_metrics(const SpanTable& table, const SpanStyle& style, std::string_view prefix) {
  Table losses({{"lost_events_total", ColumnType::count, "Events dropped by full buffers."},
                {"voided_pairs_total", ColumnType::count,
                 "Pairs left out because a loss could have touched them."}});
  losses.add_row({table.lost_events, table.voided_spans});
  const std::vector<SpanColumn> columns{
      row_name_column(style.of_guests ? "reason" : "key"),
      owner_id_column("pid", &SpanOwner::pid),
      owner_name_column(style.of_guests ? "vm" : "process"),
      owner_id_column("tid", &SpanOwner::tid),
      owner_id_column("vcpu", &SpanOwner::tag),
      distribution_column("seconds"),
  };
  return table_metrics(losses, prefix) +
         table_metrics(tabulate_spans(table.sections, columns), prefix);
}

}  // namespace reperf
