#include "analysis/spans/span_table.h"

#include <map>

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

}  // namespace

Durations SpanSection::sum() const {
  Durations sum;
  for (const SpanRow& row : rows) sum.merge(row.durations);
  return sum;
}

void SpanTable::merge(const SpanTable& other) {
  title = other.title;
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
      rows.try_emplace(row.name, SpanRow{row.name, row.flagged})
          .first->second.durations.merge(row.durations);
  }
  sections.clear();
  for (auto& [owner, rows] : merged) {
    SpanSection& section = sections.emplace_back(SpanSection{owner});
    for (auto& [name, row] : rows) section.rows.push_back(std::move(row));
    std::stable_sort(section.rows.begin(), section.rows.end(),
                     [&](const SpanRow& a, const SpanRow& b) {
                       return rank_of(a.durations, order) > rank_of(b.durations, order);
                     });
  }
}

}  // namespace reperf
