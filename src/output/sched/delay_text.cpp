#include "output/sched/delay_text.h"

#include "base/strings/formatted.h"
#include "output/sched/sched_text.h"
#include "output/tables/table_writers.h"
#include "output/text/numbers.h"

namespace reperf {
namespace {

void put_delay_row(TextBuffer& out, const DelayRow& row, const DelayStyle& style,
                   Measured missing) {
  const Durations& delays = row.delays;
  const bool has_figures = delays.count() > 0 || missing.has_text();
  const auto figure = [&](u64 nanos) {
    return has_figures ? formatted("{:8.3f}", in_millis(nanos)) : formatted("{:>8}", "-");
  };
  const auto put_time = [&](Timestamp time) {
    has_figures ? put_seconds(out, time, 12) : out.right("-", 12);
  };
  out.left(row.threads > 1 ? formatted("  {}:({}) ", row.name.comm, row.threads)
                           : formatted("  {}:{} ", row.name.comm, raw(row.name.tid)),
           24);
  out.put(
      formatted("|{:11.3f} ms |{:9} | avg:{} ms | max:{} ms | max start: ", in_millis(row.runtime),
                row.switches, figure(static_cast<u64>(delays.mean())), figure(delays.max())));
  put_time(Timestamp{raw(row.longest_end) - delays.max()});
  out.put(" s | max end: ");
  put_time(row.longest_end);
  out.put(" s");
  for (const auto& [name, percent] : kSchedPercentiles) {
    if (style.percentiles)
      out.put(formatted(" | {}:{} ms", name, figure(delays.percentile(percent))));
  }
  out.put('\n');
}

std::string delay_histogram_text(const DelayReport& report, const Durations& delays) {
  constexpr u64 kLongestBar = 40;
  Table table({{"from", ColumnType::nanoseconds, "Delay from", 3},
               {"until", ColumnType::nanoseconds, "Until", 3},
               {"count", ColumnType::count, "Count"},
               {"share", ColumnType::percent, "Share"},
               {"bar"}});
  for (const Durations::Bin& bin : report.bins()) {
    const double share = static_cast<double>(bin.count) / static_cast<double>(delays.count());
    table.add_row(
        {bin.from, bin.until, bin.count, 100 * share,
         std::string((bin.count * kLongestBar + delays.count() - 1) / delays.count(), '#')});
  }
  return "Latency Distribution Histogram:\n" + table_text(table);
}

std::string worst_delays_text(std::span<const ExplainedDelay> worst) {
  constexpr size_t kMostHolders = 3;
  Table table({{"task", ColumnType::text, "Task"},
               {"delay", ColumnType::real, "Delay ms", 3},
               {"end", ColumnType::text, "Ended at"},
               {"cpu", ColumnType::id, "CPU"},
               {"holders", ColumnType::text, "Who held the CPU"}});
  for (const ExplainedDelay& delay : worst) {
    std::vector<std::string> parts;
    const auto add = [&](std::string_view who, u64 nanos) {
      if (nanos > 0) parts.push_back(formatted("{} {:.3f} ms", who, in_millis(nanos)));
    };
    u64 rest = 0;
    for (const auto& [name, nanos] : delay.holders) {
      if (parts.size() < kMostHolders) {
        add(name.is_idle() ? "<idle>" : formatted("{}:{}", name.comm, raw(name.tid)), nanos);
      } else {
        rest += nanos;
      }
    }
    add(counted(delay.holders.size() - parts.size(), "other"), rest);
    add("unknown", delay.unknown_nanos);
    TextBuffer end;
    put_seconds(end, delay.end, 0);
    table.add_row({formatted("{}:{}", delay.name.comm, raw(delay.name.tid)), in_millis(delay.nanos),
                   std::string(end.text()),
                   delay.cpu != Cpu::any ? TableCell(i64{raw(delay.cpu)}) : TableCell(),
                   join(parts, ", ")});
  }
  return table_text(table);
}

void write_delay_sums_json(JsonWriter& json, const DelayRow& row) {
  json.key("threads").value(row.threads);
  json.key("runtime_ns").value(row.runtime);
  json.key("switches").value(row.switches);
  write_durations_json(json.key("delay"), row.delays);
  const bool has_longest = row.delays.max() > 0;
  json.key("max_start_ns").value_or_null(has_longest, raw(row.longest_end) - row.delays.max());
  json.key("max_end_ns").value_or_null(has_longest, raw(row.longest_end));
}

void write_explained_json(JsonWriter& json, const ExplainedDelay& delay) {
  write_thread_json(json, delay.name);
  json.key("cpu").value_or_null(delay.cpu != Cpu::any, raw(delay.cpu));
  json.key("start_ns").value(raw(delay.end) - delay.nanos);
  json.key("delay_ns").value(delay.nanos);
  json.key("holders").array([&] {
    for (const ExplainedDelay::Holder& holder : delay.holders) {
      json.object([&] {
        write_thread_json(json, holder.name);
        json.key("held_ns").value(holder.nanos);
      });
    }
  });
  json.key("unknown_ns").value(delay.unknown_nanos);
}

}  // namespace

std::string delay_text(const DelayReport& report, const DelayStyle& style) {
  std::string heading =
      "  Task                  |   Runtime ms  | Switches | Avg delay ms    | Max delay ms    | "
      "Max delay start           | Max delay end          |";
  for (const auto& [name, percent] : kSchedPercentiles) {
    if (style.percentiles) heading += formatted(" {} delay ms   |", name);
  }
  const auto rule = [](size_t length) { return formatted(" {}\n", std::string(length, '-')); };
  TextBuffer out;
  out.put(formatted("\n{0}{1}\n{0}", rule(heading.size() - 2), heading));
  for (const DelayRow& row : report.rows)
    put_delay_row(out, row, style, missing_figure(report.quality));
  const DelayRow total = report.total();
  out.put(formatted("{}  TOTAL:                |{:11.3f} ms |{:9} |\n{}\n", rule(113),
                    in_millis(total.runtime), total.switches, rule(51)));
  if (style.histogram) out.put(delay_histogram_text(report, total.delays) + "\n");
  if (!report.worst.empty()) out.put(worst_delays_text(report.worst));
  return std::string(out.text());
}

std::string delay_json(const DelayReport& report) {
  return json_object_line([&](JsonWriter& json) {
    const DelayRow total = report.total();
    write_quality_json(json, report.quality);
    json.key("tasks").array([&] {
      for (const DelayRow& row : report.rows) {
        json.object([&] {
          json.key("comm").value(row.name.comm);
          json.key("pid").value_or_null(row.threads == 1, raw(row.name.pid));
          json.key("tid").value_or_null(row.threads == 1, raw(row.name.tid));
          write_delay_sums_json(json, row);
        });
      }
    });
    json.key("total").object([&] { write_delay_sums_json(json, total); });
    write_bins_json(json.key("histogram"), report.bins());
    json.key("worst").array([&] {
      for (const ExplainedDelay& delay : report.worst)
        json.object([&] { write_explained_json(json, delay); });
    });
  });
}

}  // namespace reperf
