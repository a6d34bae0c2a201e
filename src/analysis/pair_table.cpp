#include "analysis/pair_table.h"

#include <map>

namespace reperf {
namespace {

double rank_of(const Durations& durations, PairOrder order) {
  switch (order) {
    case PairOrder::samples: return static_cast<double>(durations.count());
    case PairOrder::total_time: return static_cast<double>(durations.total());
    case PairOrder::max_time: return static_cast<double>(durations.max());
    case PairOrder::min_time: return static_cast<double>(durations.min());
    case PairOrder::mean_time: return durations.mean();
    case PairOrder::name: break;
  }
  return 0;
}

}  // namespace

Durations PairSection::sum() const {
  Durations sum;
  for (const PairRow& row : rows) sum.merge(row.durations);
  return sum;
}

void PairTable::merge(const PairTable& other) {
  title = other.title;
  sections.insert(sections.end(), other.sections.begin(), other.sections.end());
  hidden_halts.merge(other.hidden_halts);
  lost_events += other.lost_events;
  arrange(PairOrder::name);
}

void PairTable::arrange(PairOrder order) {
  std::map<PairOwner, std::map<std::string, PairRow>> merged;
  for (const PairSection& section : sections) {
    auto& rows = merged[section.owner];
    for (const PairRow& row : section.rows)
      rows.try_emplace(row.name, PairRow{row.name, row.halt})
          .first->second.durations.merge(row.durations);
  }
  sections.clear();
  for (auto& [owner, rows] : merged) {
    PairSection& section = sections.emplace_back(PairSection{owner});
    for (auto& [name, row] : rows) section.rows.push_back(std::move(row));
    std::stable_sort(section.rows.begin(), section.rows.end(),
                     [&](const PairRow& a, const PairRow& b) {
                       return rank_of(a.durations, order) > rank_of(b.durations, order);
                     });
  }
}

}  // namespace reperf
