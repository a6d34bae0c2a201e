#include "analysis/report/row_order.h"

#include <absl/container/flat_hash_map.h>

#include <numeric>

#include "base/parallel.h"

namespace reperf {
namespace {

/// The position of each item in sorted order; equal items share one.
template <class Item, class Less>
std::vector<u32> rank(const std::vector<Item>& items, unsigned jobs, Less less) {
  std::vector<u32> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  parallel_sort(std::span(order), jobs, [&](u32 a, u32 b) { return less(items[a], items[b]); });
  std::vector<u32> ranks(items.size());
  for (u32 i = 1; i < order.size(); ++i)
    ranks[order[i]] = less(items[order[i - 1]], items[order[i]]) ? i : ranks[order[i - 1]];
  return ranks;
}

class RowOrder {
 public:
  RowOrder(const Histogram& histogram, const Profile& profile, const HistogramOptions& options)
      : histogram_(histogram),
        profile_(profile),
        options_(options),
        first_member_(options.sorted_member < histogram.events.count ? options.sorted_member : 0) {
    for (const Field& field : std::span(options.keys.order).first(options.keys.before_weight)) {
      if (field.key == nullptr || options.keys.has(*field.key)) leading_.push_back(field);
    }
    if (options.latency == LatencyUse::first)
      leading_.push_back({.figure = Figure::latency_children});
    if (first_member_ != 0) leading_.push_back({.figure = Figure::children});
  }

  /// Whether nothing comes before the weight.
  [[nodiscard]] bool is_plain() const { return leading_.empty(); }

  bool operator()(const Row& a, const Row& b) const {
    for (const Field& field : leading_) {
      if (const auto order = compare(field, a, b); std::is_neq(order)) return std::is_lt(order);
    }
    for (u32 member = 0; member < histogram_.events.count; ++member) {
      const u64 here = histogram_.figures(a, member).total_period;
      const u64 there = histogram_.figures(b, member).total_period;
      if (here != there) return here > there;
    }
    // Among callers with the same total, the order follows the chain.
    if (options_.children && options_.call_trees && a.depth != b.depth) {
      return (a.depth > b.depth) == (options_.order == ChainOrder::caller);
    }
    if (a.figures.self.period != b.figures.self.period)
      return a.figures.self.period > b.figures.self.period;
    // Most rows of accesses and branches tie so far. Their label sets are in order already.
    if (options_.keys.weighing != Weighing::periods && a.labels != b.labels)
      return a.labels < b.labels;
    const auto order = compare(options_.keys.list, a, b);
    return std::is_neq(order) ? std::is_lt(order) : a.place < b.place;
  }

 private:
  /// Figures and sums put the largest first.
  [[nodiscard]] std::strong_ordering compare(const Field& field, const Row& a, const Row& b) const {
    if (field.key == nullptr) {
      for (u32 step = 0; step < histogram_.events.count; ++step) {
        const u32 member = step == 0 ? first_member_ : step - (step <= first_member_ ? 1 : 0);
        const auto order = histogram_.amount(field.figure, b, member) <=>
                           histogram_.amount(field.figure, a, member);
        if (std::is_neq(order)) return order;
      }
      return std::strong_ordering::equal;
    }
    const Key& key = *field.key;
    if (!options_.sums(key)) return compare(std::span(&field.key, 1), a, b);
    if (key.in_row == InRow::shares) return std::strong_ordering::equal;
    return histogram_.value(profile_, key, b, first_member_).number <=>
           histogram_.value(profile_, key, a, first_member_).number;
  }

  [[nodiscard]] std::strong_ordering compare(std::span<const Key* const> keys, const Row& a,
                                             const Row& b) const {
    for (const Key* key : keys) {
      if (key->is_of_sample() && a.labels == b.labels) continue;
      const auto order = key->order(key->value(profile_, a.labels, a.place),
                                    key->value(profile_, b.labels, b.place));
      if (std::is_neq(order)) return order;
    }
    return std::strong_ordering::equal;
  }

  const Histogram& histogram_;
  const Profile& profile_;
  const HistogramOptions& options_;
  u32 first_member_;
  std::vector<Field> leading_;
};

/// Most rows of a large table are addresses without a name that have the same few figures. Rows
/// that differ only in such an address form a kind, and only kinds need the full comparison.
struct RowKey {
  u64 address;
  /// First the kind, and then its rank.
  u32 kind;
  u32 row;
};

/// Fills in `kinds` with one row of each, without its address.
LargeVector<RowKey> find_kinds(const Histogram& histogram, bool may_share,
                               std::vector<Row>& kinds) {
  absl::flat_hash_map<std::tuple<u64, u64, u32, LabelSetId, BinaryId>, u32> known;
  LargeVector<RowKey> keys;
  keys.reserve(histogram.rows.size());
  for (const Row& row : histogram.rows) {
    const bool shares = may_share && !row.place.named();
    auto kind = static_cast<u32>(kinds.size());
    if (shares) {
      kind = known
                 .try_emplace({row.figures.total_period, row.figures.self.period, row.depth,
                               row.labels, row.place.binary},
                              kind)
                 .first->second;
    }
    const u64 address = shares ? row.place.offset : 0;
    if (kind == kinds.size()) kinds.emplace_back(row).place.offset -= address;
    keys.push_back({address, kind, static_cast<u32>(keys.size())});
  }
  return keys;
}

}  // namespace

void sort_rows(Histogram& histogram, const Profile& profile, const HistogramOptions& options) {
  const RowOrder order(histogram, profile, options);
  std::vector<Row> kinds;
  LargeVector<RowKey> keys =
      find_kinds(histogram, order.is_plain() && histogram.events.count == 1, kinds);
  const std::vector<u32> ranks = rank(kinds, options.jobs, std::cref(order));
  for (RowKey& key : keys) key.kind = ranks[key.kind];
  parallel_sort(std::span(keys), options.jobs, [](const RowKey& a, const RowKey& b) {
    return a.kind != b.kind ? a.kind < b.kind : a.address < b.address;
  });
  LargeVector<Row> rows;
  rows.reserve(keys.size());
  for (const RowKey& key : keys) rows.push_back(histogram.rows[key.row]);
  histogram.rows = std::move(rows);
}

}  // namespace reperf
