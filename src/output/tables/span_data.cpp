#include "output/tables/span_data.h"

#include "base/strings/formatted.h"
#include "output/tables/breakdown_text.h"
#include "output/tables/table_writers.h"

namespace reperf {
namespace {

template <class Id>
TableCell id_cell(Id id) {
  return raw(id) < 0 ? TableCell() : TableCell(i64{raw(id)});
}

TableCell text_cell(std::string text) { return text.empty() ? TableCell() : std::move(text); }

/// A label that only the series for which it is true have.
TableCell mark_cell(bool is_set) { return is_set ? TableCell(true) : TableCell(); }

template <class Id>
SpanColumn owner_id_column(const char* name, Id SpanOwner::*member) {
  return {{name, ColumnType::id},
          [member](const SpanLine& line) { return id_cell(line.owner.*member); }};
}

SpanColumn owner_name_column(const char* name) {
  return {{name}, [](const SpanLine& line) {
            return line.owner.pid == Pid::none ? TableCell() : TableCell(line.owner.name);
          }};
}

SpanColumn row_name_column(std::string_view name) {
  return {{std::string(name)}, [](const SpanLine& line) { return line.row.name; }};
}

SpanColumn distribution_column(const char* name, std::string_view help = {}) {
  return {{name, ColumnType::distribution, std::string(help)},
          [](const SpanLine& line) { return line.row.durations; }};
}

SpanColumn device_column() {
  return {{"device"},
          [](const SpanLine& line) { return text_cell(most_frequent(line.row.devices)); }};
}

void add_phase_columns(std::vector<SpanColumn>& columns, std::string_view suffix) {
  for (const Phase phase : kPhases) {
    const PhaseNames& names = names_of(phase);
    columns.push_back({{formatted("{}_{}", names.field, suffix), ColumnType::nanoseconds,
                        std::string(names.help)},
                       [phase](const SpanLine& line) {
                         return line.row.breakdown.times.of(phase, line.row.durations.total());
                       }});
  }
}

/// These have no value in the rows of other exits.
void add_fault_columns(std::vector<SpanColumn>& columns) {
  for (const bool of_faults : {false, true}) {
    for (const auto figure : {&Durations::count, &Durations::total}) {
      const bool is_count = figure == &Durations::count;
      columns.push_back(
          {{formatted("{}_{}", of_faults ? "fault" : "device", is_count ? "count" : "ns"),
            is_count ? ColumnType::count : ColumnType::nanoseconds},
           [=](const SpanLine& line) {
             if (!line.row.device_accesses) return TableCell();
             const u64 accesses = (*line.row.device_accesses.*figure)();
             return TableCell(of_faults ? (line.row.durations.*figure)() - accesses : accesses);
           }});
    }
  }
}

TableCell holders_cell(const Breakdown& breakdown) {
  constexpr size_t kMostListed = 10;
  using enum ColumnType;
  const auto holders = std::make_shared<Table>(std::vector<TableColumn>{
      {"comm"}, {"vm"}, {"pid", id}, {"tid", id}, {"held_ns", nanoseconds}});
  for (const auto& [comm, guest, pid, tid, nanos] : breakdown.holders) {
    if (holders->rows().size() < kMostListed)
      holders->add_row({comm, text_cell(guest), id_cell(pid), id_cell(tid), nanos});
  }
  return holders;
}

Table vcpu_waits_data(const SpanTable& table) {
  using enum ColumnType;
  Table waits({{"pid", id},
               {"owner"},
               {"vcpu", id},
               {"tid", id},
               {"vcpu_guessed", flag},
               {"observed_ns", nanoseconds},
               {"stolen_ns", nanoseconds},
               {"wakeups", count},
               {"wakeup_delay_ns", nanoseconds},
               {"max_wakeup_delay_ns", nanoseconds},
               {"holders", ColumnType::nested}});
  for (const auto& [owner, observed, breakdown, wakeups] : table.threads) {
    waits.add_row({id_cell(owner.pid), owner.name, id_cell(owner.tag), id_cell(owner.tid),
                   owner.tag_guessed, observed, breakdown.times.runnable, wakeups.count(),
                   wakeups.total(), wakeups.max(), holders_cell(breakdown)});
  }
  return waits;
}

Table vcpu_waits_metrics(const SpanTable& table) {
  using enum ColumnType;
  Table waits({{"pid", id},
               {"vm"},
               {"tid", id},
               {"vcpu", id},
               {"vcpu_guessed", flag},
               {"stolen_seconds_total", nanoseconds, "Time that the vCPU waited for a CPU."},
               {"wakeups_total", count, "Wake-ups from halts in which the vCPU slept."},
               {"wakeup_delay_seconds_total", nanoseconds, "Time from those until it had a CPU."}});
  for (const auto& [owner, observed, breakdown, wakeups] : table.threads) {
    waits.add_row({id_cell(owner.pid), owner.name, id_cell(owner.tid), id_cell(owner.tag),
                   mark_cell(owner.tag_guessed), breakdown.times.runnable, wakeups.count(),
                   wakeups.total()});
  }
  return waits;
}

std::vector<SpanColumn> span_data_columns(const SpanTable& table, const SpanStyle& style) {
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
  if (!table.meaning_title.empty()) columns.push_back(meaning_column("meaning"));
  if (style.of_devices) columns.push_back(device_column());
  if (table.has_breakdown) add_phase_columns(columns, "ns");
  return columns;
}

void add_json_columns(std::vector<SpanColumn>& columns, const SpanTable& table,
                      const SpanStyle& style) {
  if (style.of_guests)
    columns.push_back({{"vcpu_guessed", ColumnType::flag},
                       [](const SpanLine& line) { return line.owner.tag_guessed; }});
  if (style.of_exits) add_fault_columns(columns);
  if (table.has_breakdown)
    columns.push_back({{"holders", ColumnType::nested},
                       [](const SpanLine& line) { return holders_cell(line.row.breakdown); }});
}

}  // namespace

std::string pair_json(const SpanTable& table, const SpanStyle& style,
                      std::optional<u64> unix_millis) {
  return json_object_line([&](JsonWriter& json) {
    if (unix_millis) json.key("time_ms").value(*unix_millis);
    json.key("title").value(table.title);
    json.key("lost_events").value(table.lost_events);
    json.key("voided_pairs").value(table.voided_spans);
    json.key("hidden_halts").value(table.hidden.count());
    std::vector<SpanColumn> columns = span_data_columns(table, style);
    add_json_columns(columns, table, style);
    write_table_json(json.key("rows"), tabulate_spans(table.sections, columns));
    if (table.has_breakdown) write_table_json(json.key("vcpus"), vcpu_waits_data(table));
  });
}

std::string pair_csv(const SpanTable& table, const SpanStyle& style, std::optional<u64> unix_millis,
                     bool headings) {
  std::vector<SpanColumn> columns = span_data_columns(table, style);
  if (table.has_breakdown)
    columns.push_back(
        {{"holders"}, [](const SpanLine& line) { return holders_text(line.row.breakdown); }});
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
  std::vector<SpanColumn> columns{
      row_name_column(style.row_label),
      owner_id_column("pid", &SpanOwner::pid),
      owner_name_column(style.of_guests ? "vm" : "process"),
      owner_id_column("tid", &SpanOwner::tid),
      owner_id_column("vcpu", &SpanOwner::tag),
      {{"vcpu_guessed", ColumnType::flag},
       [](const SpanLine& line) { return mark_cell(line.owner.tag_guessed); }},
      {{"halt", ColumnType::flag},
       [](const SpanLine& line) { return mark_cell(line.row.flagged); }},
      distribution_column("seconds", style.timed),
  };
  if (style.of_guests && style.row_label == "reason" && !table.meaning_title.empty()) {
    // The name is "ADDRESS:ACCESS".
    columns.push_back({{"address"}, [](const SpanLine& line) {
                         return line.row.name.substr(0, line.row.name.find(':'));
                       }});
    columns.push_back(style.of_devices ? device_column() : meaning_column("register"));
  }
  if (table.has_breakdown) add_phase_columns(columns, "seconds_total");
  return table_metrics(losses, prefix) +
         table_metrics(tabulate_spans(table.sections, columns), prefix) +
         (table.threads.empty() ? "" : table_metrics(vcpu_waits_metrics(table), prefix));
}

}  // namespace reperf
