#include "analysis/report/table/hierarchy.h"

#include <absl/container/flat_hash_map.h>

namespace reperf {
namespace {

std::vector<std::vector<const Key*>> keys_by_level(const HistogramOptions& options) {
  std::vector<std::vector<const Key*>> levels;
  const std::vector<const Key*>& joined = options.keys.joined;
  for (const Key* key : options.keys) {
    if (options.sums(*key)) continue;
    if (levels.empty() || std::ranges::find(joined, key) == joined.end()) levels.emplace_back();
    levels.back().push_back(key);
  }
  return levels;
}

/// By level, and by a row's position there: the positions of its rows in the next level.
using RowsBelow = std::vector<std::vector<std::vector<u32>>>;

RowsBelow link_levels(const Histogram& histogram) {
  RowsBelow below;
  for (size_t depth = 0; depth < histogram.upper_levels.size(); ++depth) {
    const Histogram& upper = histogram.level(depth);
    absl::flat_hash_map<std::pair<LabelSetId, PlaceId>, u32> positions;
    for (u32 index = 0; index < upper.rows.size(); ++index)
      positions[{upper.rows[index].labels, upper.rows[index].group}] = index;
    auto& lists = below.emplace_back(upper.rows.size());
    const std::span<const Row> rows = histogram.level(depth + 1).rows;
    const RowKeys& keys = *upper.keys;
    for (u32 index = 0; index < rows.size(); ++index)
      lists[positions.at({keys[rows[index].labels], keys[rows[index].group]})].push_back(index);
  }
  return below;
}

void add_to_outline(std::vector<OutlineRow>& outline, const RowsBelow& below, OutlineRow row) {
  outline.push_back(row);
  if (row.depth == below.size()) return;
  for (const u32 index : below[row.depth][row.index])
    add_to_outline(outline, below, {row.depth + 1, index});
}

}  // namespace

std::vector<Histogram> build_hierarchies(const Profile& profile, HistogramOptions options) {
  options.hierarchy = false;
  SortKeys& keys = options.keys;
  // The figures stand on the left whatever the order of the fields, so they decide.
  if (keys.only_fields) {
    std::erase_if(keys.order, [&](const Field& field) {
      return field.key != nullptr && !options.sums(*field.key);
    });
    keys.before_weight = keys.order.size();
  }
  const auto levels = keys_by_level(options);
  std::vector<Histogram> histograms = build_histograms(profile, options);

  options.call_trees = false;
  options.sample_times = 0;
  std::vector<Histogram> of_level;
  for (size_t depth = levels.size(); depth-- > 0;) {
    of_level.clear();
    for (size_t index = 0; index < histograms.size(); ++index) {
      Histogram& histogram = histograms[index];
      // A tracepoint's field is no level for other events.
      std::vector<const Key*> shown = levels[depth];
      std::erase_if(shown, [&](const Key* key) {
        return key->heading_for(histogram.events_in(profile)).empty();
      });
      if (shown.empty()) continue;
      histogram.level_keys.insert(histogram.level_keys.begin(), std::move(shown));
      if (histogram.level_keys.size() == 1) continue;
      if (of_level.empty()) of_level = build_histograms(profile, options);
      histogram.upper_levels.insert(histogram.upper_levels.begin(), std::move(of_level[index]));
    }
    for (const Key* key : levels[depth]) std::erase(keys.list, key);
  }

  for (Histogram& histogram : histograms) {
    if (histogram.level_keys.empty()) histogram.level_keys.emplace_back();
    const RowsBelow below = link_levels(histogram);
    for (u32 index = 0; index < histogram.level(0).rows.size(); ++index)
      add_to_outline(histogram.outline, below, {0, index});
  }
  return histograms;
}

}  // namespace reperf
