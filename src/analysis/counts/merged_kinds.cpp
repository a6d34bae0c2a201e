#include "analysis/counts/merged_kinds.h"

#include "analysis/counts/stat_metrics.h"
#include "analysis/profile/core_kinds.h"
#include "format/event_twins.h"

namespace reperf {

void merge_rows_of_core_kinds(StatTable& table) {
  std::vector<EventOfKind> of_kinds;
  for (const EventSpec& event : table.events) {
    EventOfKind& own = of_kinds.emplace_back();
    own.kind = pmu_in_name(event.name);
    const std::string shared =
        is_named_like_core_kind(own.kind) ? name_without_pmu(event.name) : "";
    // Each cgroup keeps its own rows.
    if (!shared.empty()) own.shared_name = shared + '\n' + event.cgroup;
  }
  const std::vector<size_t> twins = first_twins(of_kinds);

  std::vector<std::vector<const StatRow*>> sets;
  std::map<std::pair<std::string, size_t>, size_t> positions;
  for (const StatRow& row : table.rows) {
    const auto [entry, added] = positions.try_emplace({row.place, twins[row.event]}, sets.size());
    (added ? sets.emplace_back() : sets[entry->second]).push_back(&row);
  }
  std::vector<StatRow> rows;
  for (const std::vector<const StatRow*>& set : sets) {
    CountSum sum(table);
    std::vector<RowMetric> figures;
    for (const StatRow* row : set) {
      sum.add(*row);
      std::copy_if(row->metrics.begin(), row->metrics.end(), std::back_inserter(figures),
                   [](const RowMetric& figure) { return figure.number.has_value(); });
    }
    rows.push_back(sum.total());
    rows.back().metrics = std::move(figures);
  }
  table.rows = std::move(rows);
  for (size_t index = 0; index < of_kinds.size(); ++index) {
    std::string& name = table.events[index].name;
    if (!of_kinds[index].shared_name.empty()) name = name_without_pmu(name);
  }
  derive_metrics(table);
}

}  // namespace reperf
