#include "output/tables/span_text.h"

#include <algorithm>
#include <array>
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "output/tables/breakdown_text.h"
#include "output/text/numbers.h"

namespace reperf {
namespace {

std::string micros_text(double nanos) { return formatted("{:.2f}us", nanos / 1000); }
std::string micros_text(u64 nanos) { return micros_text(static_cast<double>(nanos)); }

/// "VM 12 (web), VCPU 0" or "process 12 (make), thread 13"; empty for no owner.
std::string owner_text(const SpanOwner& owner, bool of_guests) {
  if (owner.pid == Pid::none) return {};
  std::string text = formatted("{} {}", of_guests ? "VM" : "process", raw(owner.pid));
  if (!owner.name.empty()) text += formatted(" ({})", owner.name);
  if (owner.tid == Tid::none) return text;
  if (!of_guests || owner.tag == SpanTag::none)
    return formatted("{}, thread {}", text, raw(owner.tid));
  text += formatted(", VCPU {}", raw(owner.tag));
  return owner.tag_guessed ? formatted("{} (guessed; thread {})", text, raw(owner.tid)) : text;
}

std::string pair_heading(const SpanOwner& owner, const SpanStyle& style) {
  const SpanFilter& filter = style.filter;
  std::string text = owner_text(owner, style.of_guests);
  if (text.empty() && !filter.pids.empty()) {
    text = formatted("pid(s) {}", ids_text(filter.pids));
    if (!style.vm_names.empty()) text += formatted(" ({})", join(style.vm_names, ","));
  }
  if (text.empty()) text = style.of_guests ? "all VMs" : "all processes";
  if (owner.tid != Tid::none) return text;
  if (filter.tag) return formatted("{}, VCPU {}", text, raw(*filter.tag));
  if (!filter.tids.empty()) return formatted("{}, thread(s) {}", text, ids_text(filter.tids));
  return text + (style.of_guests ? ", all VCPUs" : ", all threads");
}

std::string histogram_text(const SpanRow& row) {
  constexpr u64 kBarWidth = 40;
  const std::vector<Durations::Bin> bins = row.durations.bins();
  u64 tallest = 1;
  for (const Durations::Bin& bin : bins) tallest = std::max(tallest, bin.count);
  std::string text = formatted("{}:\n", row.name);
  for (const Durations::Bin& bin : bins) {
    text += formatted("{:>14} - {:<14} {:>10} |{:<{}}|\n", micros_text(bin.from),
                      micros_text(bin.until), bin.count,
                      std::string((bin.count * kBarWidth + tallest - 1) / tallest, '*'), kBarWidth);
  }
  return text + '\n';
}

std::vector<SpanColumn> span_text_columns(const SpanSection& section, const SpanTable& table,
                                          const SpanStyle& style) {
  using enum ColumnType;
  std::vector<SpanColumn> columns{
      {{.heading = table.title}, [](const SpanLine& line) { return line.row.name; }},
      {{.type = count, .heading = "Samples"},
       [](const SpanLine& line) { return line.row.durations.count(); }},
      {{.type = percent, .heading = "Samples%"},
       [](const SpanLine& line) {
         return percent_of(line.row.durations.count(), line.sum.count());
       }},
      {{.type = percent, .heading = "Time%"},
       [](const SpanLine& line) {
         return percent_of(line.row.durations.total(), line.sum.total());
       }},
      {{.type = nanoseconds, .heading = "Min Time"},
       [](const SpanLine& line) { return line.row.durations.min(); }},
      {{.type = nanoseconds, .heading = "Max Time"},
       [](const SpanLine& line) { return line.row.durations.max(); }},
      {{.type = nanoseconds, .heading = "Avg time"},
       [](const SpanLine& line) { return line.row.durations.mean(); }},
      {{.type = percent}, [](const SpanLine& line) { return line.row.durations.relative_error(); }},
  };
  if (style.percentiles) add_percentile_columns(columns);
  if (style.syscall_of_row)
    columns.push_back({{.heading = "System call"}, [&style](const SpanLine& line) {
                         return style.syscall_of_row(line.row.name);
                       }});
  if (has_meanings(section)) columns.push_back(meaning_column({}, table.meaning_title));
  return columns;
}

/// The columns above in perf's layout, which has fixed widths and the mean's error in brackets.
std::string kvm_stat_layout(const Table& table) {
  constexpr size_t kMean = 6;
  constexpr size_t kError = 7;
  constexpr size_t kTimeWidth = 11;
  const std::vector<TableColumn>& columns = table.columns();
  std::vector<size_t> widths{std::max<size_t>(20, columns[0].heading.size()), 10, 9, 9};
  widths.resize(columns.size(), kTimeWidth);
  if (columns.back().type == ColumnType::text) widths.back() = 20;
  for (const TableRow& row : table.rows()) {
    for (const size_t at : {size_t{0}, columns.size() - 1}) {
      if (const auto* name = std::get_if<std::string>(&row[at]))
        widths[at] = std::max(widths[at], name->size());
    }
  }

  std::string text;
  for (size_t at = 0; at < kMean; ++at)
    text += formatted("{:>{}} ", columns[at].heading, widths[at]);
  text += formatted("{:>16} ", columns[kMean].heading);
  for (size_t at = kError + 1; at < columns.size(); ++at)
    text += formatted("{:>{}}", columns[at].heading, widths[at] + (at == kError + 1 ? 9 : 1));
  text += "\n\n";
  for (const TableRow& row : table.rows()) {
    for (size_t at = 0; at < columns.size(); ++at) {
      const std::string cell = cell_text(columns[at], row[at]);
      text += at == kError ? formatted("( +-{:>8} )", cell) : formatted("{:>{}}", cell, widths[at]);
      text += ' ';
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

/// Empty unless some rows are exits of both kinds.
std::string faults_text(const SpanSection& section) {
  std::string text;
  for (const SpanRow& row : section.rows) {
    if (!row.device_accesses) continue;
    const Durations& accesses = *row.device_accesses;
    text += formatted("Of the {} exits, {} were device accesses ({}) and {} page faults ({}).\n",
                      row.name, accesses.count(), micros_text(accesses.total()),
                      row.durations.count() - accesses.count(),
                      micros_text(row.durations.total() - accesses.total()));
  }
  return text.empty() ? text : text + '\n';
}

std::string section_text(const SpanSection& section, const SpanTable& table,
                         const SpanStyle& style) {
  std::string text =
      formatted("\n\nAnalyze events for {}{}:\n\n", pair_heading(section.owner, style),
                style.guest_time ? ", time in the guest" : "");
  text += table.has_breakdown ? breakdown_table_text(section, table, style.percentiles)
                              : kvm_stat_layout(tabulate_spans(
                                    {&section, 1}, span_text_columns(section, table, style)));
  const Durations sum = section.sum();
  text += formatted("\nTotal Samples:{}, Total events handled time:{}.\n\n", sum.count(),
                    micros_text(sum.total()));
  if (style.splits_faults) text += faults_text(section);
  for (const SpanRow& row : section.rows) {
    if (style.histogram) text += histogram_text(row);
  }
  return text;
}

}  // namespace

std::string pair_text(const SpanTable& table, const SpanStyle& style) {
  std::string text = table.sections.empty() ? section_text({}, table, style) : "";
  for (const SpanSection& section : table.sections) text += section_text(section, table, style);
  text += vcpu_waits_text(table);
  if (const Durations& halts = table.hidden; halts.count() > 0)
    text += formatted("Left out: {}, {}.\n\n", counted(halts.count(), "halt"),
                      micros_text(halts.total()));
  if (const std::string losses = span_losses_text(table); !losses.empty()) text += losses + "\n\n";
  return text;
}

std::string span_losses_text(const SpanTable& table) {
  if (table.lost_events == 0 && table.voided_spans == 0) return {};
  return formatted(
      "Lost events: {}. Voided pairs: {}. Pairs that a loss could have touched are left out; a "
      "larger -m helps.",
      table.lost_events, table.voided_spans);
}

std::string slow_pair_text(const SlowSpan& pair, const SpanStyle& style) {
  const SpanOwner& owner = pair.owner;
  const std::string who = style.of_guests
                              ? formatted("VM {}, vcpu {}{}", raw(owner.pid),
                                          owner.tag_guessed ? "~" : "", raw(owner.tag))
                              : formatted("process {}, thread {}", raw(owner.pid), raw(owner.tid));
  std::string text = formatted("{}.{:09} {}: {} event took {}usec", raw(pair.end) / kNanosPerSecond,
                               raw(pair.end) % kNanosPerSecond, who, pair.name, pair.nanos / 1000);
  if (style.of_guests && !owner.name.empty()) text += formatted(" in {}", owner.name);
  for (const Phase phase : kPhases) {
    if (pair.times)
      text += formatted("{} {} {}", phase == Phase::kernel ? ":" : ",", names_of(phase).field,
                        pair.times->of(phase, pair.nanos) / 1000);
  }
  return text + '\n';
}

}  // namespace reperf
