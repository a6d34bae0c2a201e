#include "output/tables/breakdown_text.h"

#include "analysis/profile/profile.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "output/tables/table_writers.h"

namespace reperf {

const PhaseNames& names_of(Phase phase) {
  static constexpr auto kNames = std::to_array<PhaseNames>({
      {"KVM", "kvm", "The part of that time in which KVM ran."},
      {"Monitor", "monitor", "The part in which the monitor, such as QEMU, ran."},
      {"Runnable", "runnable", "The part in which the vCPU waited for a CPU."},
      {"Asleep", "asleep", "The part in which the vCPU slept."},
  });
  return kNames[raw(phase)];
}

std::string holders_text(const Breakdown& breakdown) {
  constexpr size_t kMostShown = 3;
  constexpr double kLeastPercent = 5;
  std::vector<std::string> parts;
  for (const HolderShare& holder : breakdown.holders) {
    const double share = percent_of(holder.nanos, breakdown.times.runnable);
    if (parts.size() == kMostShown || (!parts.empty() && share < kLeastPercent)) break;
    std::string& text = parts.emplace_back(holder.comm);
    if (!holder.guest.empty()) text += formatted(" of {}", holder.guest);
    if (holder.tid != Tid::none) text += formatted(" ({})", raw(holder.tid));
    text += formatted(" {:.0f}%", share);
  }
  return join(parts, ", ");
}

std::string breakdown_table_text(const SpanSection& section, const SpanTable& table,
                                 bool percentiles) {
  using enum ColumnType;
  std::vector<SpanColumn> columns{
      {{.heading = table.title}, [](const SpanLine& line) { return line.row.name; }},
      {{.type = count, .heading = "Samples"},
       [](const SpanLine& line) { return line.row.durations.count(); }},
      {{.type = nanoseconds, .heading = "Total"},
       [](const SpanLine& line) { return line.row.durations.total(); }},
      {{.type = nanoseconds, .heading = "Avg"},
       [](const SpanLine& line) { return line.row.durations.mean(); }},
      {{.type = nanoseconds, .heading = "Max"},
       [](const SpanLine& line) { return line.row.durations.max(); }},
  };
  if (percentiles) add_percentile_columns(columns);
  for (const Phase phase : kPhases) {
    columns.push_back(
        {{.type = percent, .heading = std::string(names_of(phase).heading), .decimals = 1},
         [phase](const SpanLine& line) {
           const u64 total = line.row.durations.total();
           return percent_of(line.row.breakdown.times.of(phase, total), total);
         }});
  }
  if (has_meanings(section)) columns.push_back(meaning_column({}, table.meaning_title));
  columns.push_back({{.heading = "Waited behind"}, [](const SpanLine& line) {
                       const SpanRow& row = line.row;
                       const bool matters =
                           row.breakdown.times.runnable > row.durations.total() / 200;
                       return matters ? holders_text(row.breakdown) : "";
                     }});
  return table_text(tabulate_spans({&section, 1}, columns));
}

std::string vcpu_waits_text(const SpanTable& table) {
  using enum ColumnType;
  if (table.threads.empty()) return {};
  Table waits({{.heading = "VM"},
               {.heading = "vCPU"},
               {.type = nanoseconds, .heading = "Stolen"},
               {.type = percent, .heading = "Stolen%", .decimals = 1},
               {.type = count, .heading = "Wake-ups"},
               {.type = nanoseconds, .heading = "Avg delay"},
               {.type = nanoseconds, .heading = "Max delay"},
               {.heading = "Waited behind"}});
  for (const auto& [owner, observed, breakdown, wakeups] : table.threads) {
    waits.add_row({formatted("{} ({})", owner.name, raw(owner.pid)),
                   owner.tag == SpanTag::none
                       ? TableCell()
                       : formatted("{}{}", owner.tag_guessed ? "~" : "", raw(owner.tag)),
                   breakdown.times.runnable, percent_of(breakdown.times.runnable, observed),
                   wakeups.count(), wakeups.mean(), wakeups.max(), holders_text(breakdown)});
  }
  return "Time that each vCPU waited for a CPU, and its delay when woken from a halt:\n\n" +
         table_text(waits) + '\n';
}

}  // namespace reperf
