#include "output/tables/vm_counter_tables.h"

#include <algorithm>

#include "base/strings/formatted.h"
#include "output/tables/table_writers.h"

namespace reperf {
namespace {

struct CounterColumn {
  VmCounter counter;
  /// For a time, it lacks the unit.
  std::string_view name;
  bool is_time;
  std::string_view heading;
  std::string_view help;
};

constexpr std::array<CounterColumn, kVmCounterCount> kCounterColumns{{
    {VmCounter::run_ns, "run", true, "Run", "Time on a CPU, in the guest or handling its exits."},
    {VmCounter::stolen_ns, "stolen", true, "Stolen", "Time spent runnable, waiting for a CPU."},
    {VmCounter::preemptions, "preemptions", false, "Preempt", "Times a CPU was lost unwillingly."},
    {VmCounter::exits, "exits", false, "Exits", "Exits from the guest, of every kind."},
    {VmCounter::halt_exits, "halt_exits", false, "Halts", "Exits because the guest was idle."},
    {VmCounter::mmio_exits, "mmio_exits", false, "MMIO", "MMIO accesses passed to the monitor."},
    {VmCounter::port_exits, "port_exits", false, "Ports", "Exits for I/O ports."},
    {VmCounter::interrupt_exits, "interrupt_exits", false, "IRQs", "Exits for host interrupts."},
    {VmCounter::signal_exits, "signal_exits", false, "Signals", "Runs ended by a signal."},
    {VmCounter::hypercalls, "hypercalls", false, "Hcalls", "Hypercalls."},
    {VmCounter::page_faults, "page_faults", false, "Faults", "Faults that mapped guest memory."},
    {VmCounter::halt_polls, "halt_polls", false, "Polls", "Halts in which KVM polled."},
    {VmCounter::successful_halt_polls, "successful_halt_polls", false, "Hits",
     "Polls that saw the wake-up come."},
    {VmCounter::successful_halt_poll_ns, "successful_halt_poll", true, "HitTime",
     "Time in polls that saw the wake-up come."},
    {VmCounter::failed_halt_poll_ns, "failed_halt_poll", true, "MissTime",
     "Time in polls after which the vCPU slept."},
}};

/// Names longer than this push only their own line to the right.
constexpr size_t kWidestVmName = 24;

const std::vector<VmCounterRow>& chosen_rows(const VmCounterInterval& interval, CounterRows rows) {
  return rows == CounterRows::of_vms ? interval.vms : interval.vcpus;
}

/// Builds the cell in place, since GCC 12 takes a moved one for uninitialised.
template <class Number>
void add_known(TableRow& cells, const std::optional<Number>& value) {
  TableCell& cell = cells.emplace_back();
  if (value) cell.emplace<Number>(*value);
}

TableCell vcpu_cell(const VmCounterRow& row) {
  return row.vcpu ? TableCell(i64{raw(*row.vcpu)}) : TableCell();
}

Table counter_data_table(const VmCounterInterval& interval, CounterRows rows,
                         std::vector<TableColumn> columns = {}, const TableRow& first_cells = {}) {
  using enum ColumnType;
  columns.insert(columns.end(),
                 {{"pid", id}, {"vm", text}, {"vcpu", id}, {"tid", id}, {"vcpus", count}});
  for (const CounterColumn& column : kCounterColumns) {
    columns.push_back({vm_counter_name(column.counter), column.is_time ? nanoseconds : count});
  }
  Table table(std::move(columns));
  for (const VmCounterRow& row : chosen_rows(interval, rows)) {
    TableRow cells = first_cells;
    cells.reserve(table.columns().size());
    cells.insert(cells.end(), {i64{raw(row.vm.pid)}, row.vm.name, vcpu_cell(row),
                               row.tid == Tid::none ? TableCell() : TableCell(i64{raw(row.tid)}),
                               u64{row.vcpus}});
    for (const CounterColumn& column : kCounterColumns)
      add_known(cells, row.in_interval[column.counter]);
    table.add_row(std::move(cells));
  }
  return table;
}

Table counter_metrics_table(const VmCounterInterval& interval, CounterRows rows) {
  using enum ColumnType;
  const bool of_vms = rows == CounterRows::of_vms;
  std::vector<TableColumn> columns{
      {"pid", id},
      {"vm", text},
      of_vms ? TableColumn{"vcpus", real, "The number of vCPUs."} : TableColumn{"vcpu", id}};
  for (const CounterColumn& column : kCounterColumns) {
    columns.push_back({formatted("{}{}_total", column.name, column.is_time ? "_seconds" : ""),
                       column.is_time ? nanoseconds : count, std::string(column.help)});
  }
  Table table(std::move(columns));
  for (const VmCounterRow& row : chosen_rows(interval, rows)) {
    TableRow cells{i64{raw(row.vm.pid)}, row.vm.name,
                   of_vms ? TableCell(static_cast<double>(row.vcpus)) : vcpu_cell(row)};
    cells.reserve(table.columns().size());
    for (const CounterColumn& column : kCounterColumns)
      add_known(cells, row.totals[column.counter]);
    table.add_row(std::move(cells));
  }
  return table;
}

u64 wanted_cpu_time(const VmCounterRow* row) {
  return row->in_interval[VmCounter::run_ns].value_or(0) +
         row->in_interval[VmCounter::stolen_ns].value_or(0);
}

std::string_view gap_explanation(CounterGap gap) {
  switch (gap) {
    case CounterGap::no_descriptor:
      return "KVM's counts for each vCPU need a monitor that keeps its statistics open, as QEMU 10 "
             "does and 7.2 does not. Otherwise name QEMU's socket with --qmp.";
    case CounterGap::descriptor_refused:
      return "KVM's counts for each vCPU need the right to take a monitor's descriptors. Run as "
             "root, with CAP_SYS_PTRACE.";
    case CounterGap::no_debugfs:
      return "KVM's sums for a VM are in debugfs, which is out of reach. Run as root, on a kernel "
             "that has it.";
    case CounterGap::locked_down:
      return "KVM's sums for a VM are in debugfs, where kernel lockdown forbids reading them. "
             "Secure Boot often turns that on.";
    case CounterGap::other_pid_namespace:
      return "KVM's sums for a VM are listed by the host's pids. Run in the host's pid namespace, "
             "as with docker's --pid=host.";
    case CounterGap::unknown_thread:
      return "Run time, stolen time and preemptions need each vCPU's thread, and one was not "
             "found. Start QEMU with -name NAME,debug-threads=on.";
    case CounterGap::no_schedstat:
      return "Run time and stolen time need a kernel with CONFIG_SCHED_INFO, and before Linux 5.14 "
             "with delay accounting on.";
    case CounterGap::not_counted:
      return "This architecture's KVM does not count every kind of exit. Without --counters, "
             "reperf traces them.";
  }
  return {};
}

}  // namespace

std::string vm_counter_name(VmCounter counter) {
  const CounterColumn& column = kCounterColumns[raw(counter)];
  return formatted("{}{}", column.name, column.is_time ? "_ns" : "");
}

std::string vm_counters_text(const VmCounterInterval& interval, CounterRows rows,
                             bool busiest_first) {
  const bool of_vms = rows == CounterRows::of_vms;
  std::vector<TableColumn> columns{{.heading = "VM", .most_width = kWidestVmName},
                                   {.type = ColumnType::id, .heading = "PID"},
                                   {.type = ColumnType::id, .heading = of_vms ? "vCPUs" : "vCPU"}};
  for (const CounterColumn& column : kCounterColumns) {
    columns.push_back({.type = column.is_time ? ColumnType::percent : ColumnType::real,
                       .heading = std::string(column.heading),
                       .decimals = column.is_time ? 1 : 0,
                       .placeholder = "-"});
  }
  std::vector<const VmCounterRow*> ordered;
  for (const VmCounterRow& row : chosen_rows(interval, rows)) ordered.push_back(&row);
  if (busiest_first) std::ranges::stable_sort(ordered, std::greater(), wanted_cpu_time);

  Table table(std::move(columns));
  const auto nanos = static_cast<double>(interval.nanos);
  for (const VmCounterRow* row : ordered) {
    TableRow cells{row->vm.name, i64{raw(row->vm.pid)},
                   of_vms ? TableCell(static_cast<i64>(row->vcpus)) : vcpu_cell(*row)};
    cells.reserve(table.columns().size());
    for (const CounterColumn& column : kCounterColumns) {
      const std::optional<u64>& count = row->in_interval[column.counter];
      const double scale = column.is_time ? 100 : kNanosPerSecond;
      add_known(cells,
                count ? std::optional(static_cast<double>(*count) * scale / nanos) : std::nullopt);
    }
    table.add_row(std::move(cells));
  }
  return "# Counts are per second. Times are shares of one CPU.\n" + table_text(table) +
         (ordered.empty() ? "  No VM is running, or none with what was chosen.\n" : "");
}

std::string vm_counters_json(const VmCounterInterval& interval, CounterRows rows, u64 unix_millis) {
  return json_object_line([&](JsonWriter& json) {
    json.key("time_ms").value(unix_millis);
    json.key("interval_ns").value(interval.nanos);
    write_table_json(json.key("rows"), counter_data_table(interval, rows));
  });
}

std::string vm_counters_csv(const VmCounterInterval& interval, CounterRows rows, u64 unix_millis,
                            bool headings) {
  const Table table = counter_data_table(
      interval, rows, {{"time_ms", ColumnType::count}, {"interval_ns", ColumnType::nanoseconds}},
      {unix_millis, interval.nanos});
  return table_csv(table, headings);
}

std::string vm_counters_metrics(const VmCounterInterval& interval, CounterRows rows) {
  std::string text =
      table_metrics(counter_metrics_table(interval, CounterRows::of_vms), "reperf_kvm_vm");
  if (rows == CounterRows::of_vcpus)
    text += table_metrics(counter_metrics_table(interval, rows), "reperf_kvm_vcpu");
  return text;
}

std::string counter_gaps_note(const CounterGaps& gaps) {
  std::string note = "Some figures are missing.";
  for (const CounterGap gap : gaps) note += formatted("\n  {}", gap_explanation(gap));
  return note;
}

}  // namespace reperf
