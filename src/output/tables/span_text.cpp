#include "output/tables/span_text.h"

#include <algorithm>
#include <array>
#include "base/formatted.h"
#include "base/text.h"
#include "output/report/call_graph_text.h"

namespace reperf {
namespace {

std::string micros_text(double nanos) { return formatted("{:.2f}us", nanos / 1000); }
std::string micros_text(u64 nanos) { return micros_text(static_cast<double>(nanos)); }

template <class Id>
std::string ids_text(const std::vector<Id>& ids) {
  std::vector<std::string> words;
  words.reserve(ids.size());
  for (const Id id : ids) words.push_back(std::to_string(raw(id)));
  return join(words, ",");
}

std::string pair_heading(const SpanOwner& owner, const SpanStyle& style) {
  const SpanFilter& filter = style.filter;
  std::string text = owner_text(owner, style.of_guests);
  if (text.empty() && !filter.pids.empty()) text = formatted("pid(s) {}", ids_text(filter.pids));
  if (text.empty()) text = style.of_guests ? "all VMs" : "all processes";
  if (owner.tid != Tid::none) return text;
  if (filter.vcpu) return formatted("{}, VCPU {}", text, raw(*filter.vcpu));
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

std::string section_text(const SpanSection& section, const std::string& title,
                         const SpanStyle& style) {
  size_t width = std::max<size_t>(20, title.size());
  for (const SpanRow& row : section.rows) width = std::max(width, row.name.size());
  std::string text =
      formatted("\n\nAnalyze events for {}{}:\n\n{:>{}} {:>10} {:>9} {:>9} {:>11} {:>11} {:>16} ",
                pair_heading(section.owner, style), style.guest_time ? ", time in the guest" : "",
                title, width, "Samples", "Samples%", "Time%", "Min Time", "Max Time", "Avg time");
  if (style.percentiles) text += formatted("{:>20} {:>11} {:>11}", "p50", "p99", "p99.9");
  text += "\n\n";

  const Durations sum = section.sum();
  for (const SpanRow& row : section.rows) {
    const Durations& own = row.durations;
    text += formatted("{:>{}} {:>10} {:>9} {:>9} {:>11} {:>11} {:>11} ( +-{:7.2f}% )", row.name,
                      width, own.count(), percent_text(own.count(), sum.count()),
                      percent_text(own.total(), sum.total()), micros_text(own.min()),
                      micros_text(own.max()), micros_text(own.mean()), own.relative_error());
    for (const double percent : {50.0, 99.0, 99.9}) {
      if (style.percentiles) text += formatted(" {:>11}", micros_text(own.percentile(percent)));
    }
    text += '\n';
  }
  text += formatted("\nTotal Samples:{}, Total events handled time:{}.\n\n", sum.count(),
                    micros_text(sum.total()));
  for (const SpanRow& row : section.rows) {
    if (style.histogram) text += histogram_text(row);
  }
  return text;
}

}  // namespace

std::string owner_text(const SpanOwner& owner, bool of_guests) {
  if (owner.pid == Pid::none) return {};
  std::string text = formatted("{} {}", of_guests ? "VM" : "process", raw(owner.pid));
  if (!owner.name.empty()) text += formatted(" ({})", owner.name);
  if (owner.tid == Tid::none) return text;
  return of_guests && owner.vcpu != Vcpu::unknown
             ? formatted("{}, VCPU {}", text, raw(owner.vcpu))
             : formatted("{}, thread {}", text, raw(owner.tid));
}

std::string pair_text(const SpanTable& table, const SpanStyle& style) {
  std::string text = table.sections.empty() ? section_text({}, table.title, style) : "";
  for (const SpanSection& section : table.sections)
    text += section_text(section, table.title, style);
  if (const Durations& halts = table.hidden_halts; halts.count() > 0)
    text += formatted("Left out: {}, {}.\n\n", counted(halts.count(), "halt"),
                      micros_text(halts.total()));
  if (table.lost_events > 0)
    text +=
        formatted("Lost events: {}. Pairs that were open then are left out; a larger -m helps.\n\n",
                  table.lost_events);
  return text;
}

std::string slow_pair_text(const SlowPair& pair, const SpanStyle& style) {
  const SpanOwner& owner = pair.owner;
  const std::string who = style.of_guests
                              ? formatted("VM {}, vcpu {}", raw(owner.pid), raw(owner.vcpu))
                              : formatted("process {}, thread {}", raw(owner.pid), raw(owner.tid));
  return formatted("{} {}: {} event took {}usec\n", raw(pair.end), who, pair.name,
                   pair.nanos / 1000);
}

}  // namespace reperf
