#include "analysis/spans/sinks/span_table.h"

#include <tuple>

#include "base/strings/text.h"

namespace reperf {
namespace {

double rank_of(const Durations& durations, SpanOrder order) {
  switch (order) {
    case SpanOrder::samples: return static_cast<double>(durations.count());
    case SpanOrder::total_time: return static_cast<double>(durations.total());
    case SpanOrder::max_time: return static_cast<double>(durations.max());
    case SpanOrder::min_time: return static_cast<double>(durations.min());
    case SpanOrder::mean_time: return durations.mean();
    case SpanOrder::name: break;
  }
  return 0;
}

void add_counts(std::map<std::string, u64>& sum, const std::map<std::string, u64>& more) {
  for (const auto& [text, count] : more) sum[text] += count;
}

void order_holders(Breakdown& breakdown) {
  std::ranges::sort(breakdown.holders, [](const HolderShare& a, const HolderShare& b) {
    return std::tie(b.nanos, a.comm, a.guest) < std::tie(a.nanos, b.comm, b.guest);
  });
  // Running totals would otherwise collect every name that a host ever runs.
  constexpr size_t kMostHolders = 256;
  if (breakdown.holders.size() > kMostHolders) breakdown.holders.resize(kMostHolders);
}

void arrange_threads(std::vector<ThreadWaits>& threads) {
  std::map<SpanOwner, ThreadWaits> merged;
  for (const ThreadWaits& thread : threads) {
    ThreadWaits& sum = merged.try_emplace(thread.owner, ThreadWaits{thread.owner}).first->second;
    sum.observed_nanos += thread.observed_nanos;
    sum.breakdown.merge(thread.breakdown);
    sum.wakeups.merge(thread.wakeups);
  }
  threads.clear();
  for (auto& [owner, thread] : merged)
    order_holders(threads.emplace_back(std::move(thread)).breakdown);
}

}  // namespace

void Breakdown::merge(const Breakdown& other) {
  times += other.times;
  for (const HolderShare& holder : other.holders) {
    const auto known = std::ranges::find_if(holders, [&](const HolderShare& own) {
      return own.comm == holder.comm && own.guest == holder.guest;
    });
    if (known == holders.end()) {
      holders.push_back(holder);
      continue;
    }
    known->nanos += holder.nanos;
    if (known->pid != holder.pid) known->pid = Pid::none;
    if (known->tid != holder.tid) known->tid = Tid::none;
  }
}

void SpanRow::merge(const SpanRow& other) {
  flagged = flagged && other.flagged;
  durations.merge(other.durations);
  add_counts(meanings, other.meanings);
  add_counts(devices, other.devices);
  if (other.device_accesses)
    (device_accesses ? *device_accesses : device_accesses.emplace()).merge(*other.device_accesses);
  breakdown.merge(other.breakdown);
}

std::string most_frequent(const std::map<std::string, u64>& counts) {
  constexpr size_t kMostShown = 3;
  std::vector<std::string> texts;
  texts.reserve(counts.size());
  for (const auto& [text, count] : counts) texts.push_back(text);
  std::ranges::stable_sort(texts, std::greater(),
                           [&](const std::string& text) { return counts.at(text); });
  if (texts.size() > kMostShown) {
    texts.resize(kMostShown);
    texts.emplace_back("...");
  }
  return join(texts, ", ");
}

Durations SpanSection::sum() const {
  Durations sum;
  for (const SpanRow& row : rows) sum.merge(row.durations);
  return sum;
}

void SpanTable::merge(const SpanTable& other) {
  title = other.title;
  meaning_title = other.meaning_title;
  has_breakdown = other.has_breakdown;
  threads.insert(threads.end(), other.threads.begin(), other.threads.end());
  sections.insert(sections.end(), other.sections.begin(), other.sections.end());
  hidden.merge(other.hidden);
  lost_events += other.lost_events;
  voided_spans += other.voided_spans;
  arrange(SpanOrder::name);
}

void SpanTable::arrange(SpanOrder order) {
  std::map<SpanOwner, std::map<std::string, SpanRow>> merged;
  for (const SpanSection& section : sections) {
    auto& rows = merged[section.owner];
    for (const SpanRow& row : section.rows)
      rows.try_emplace(row.name, SpanRow{row.name, row.flagged}).first->second.merge(row);
  }
  sections.clear();
  arrange_threads(threads);
  for (auto& [owner, rows] : merged) {
    SpanSection& section = sections.emplace_back(SpanSection{owner});
    for (auto& [name, row] : rows)
      order_holders(section.rows.emplace_back(std::move(row)).breakdown);
    std::stable_sort(section.rows.begin(), section.rows.end(),
                     [&](const SpanRow& a, const SpanRow& b) {
                       return rank_of(a.durations, order) > rank_of(b.durations, order);
                     });
  }
}

}  // namespace reperf
