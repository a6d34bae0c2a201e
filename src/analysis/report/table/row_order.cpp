#include "analysis/report/table/row_order.h"

#include <absl/container/flat_hash_map.h>

#include "base/threads/sorting.h"

namespace reperf {
namespace {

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

/// What settles most comparisons without a look at the row.
struct RowKey {
  /// The total, unless something comes before that.
  u64 weight;
  /// Rows that differ only in an address without a name, as most of a large table do, have the same
  /// number here. It is 0 for the others.
  u32 kind;
  u32 row;
};

void number_kinds(const Histogram& histogram, std::span<RowKey> keys) {
  absl::flat_hash_map<std::tuple<u64, u64, u32, LabelSetId, BinaryId>, u32> kinds;
  for (RowKey& key : keys) {
    const Row& row = histogram.rows[key.row];
    if (row.place.named()) continue;
    key.kind = kinds
                   .try_emplace({row.figures.total_period, row.figures.self.period, row.depth,
                                 row.labels, row.place.binary},
                                keys.data()->row + kinds.size() + 1)
                   .first->second;
  }
}

/// Follows the cycles of the order, and so needs no second copy of the rows.
void permute_in_place(std::span<Row> rows, std::span<RowKey> keys) {
  for (u32 first = 0; first < rows.size(); ++first) {
    if (keys[first].row == first) continue;
    const Row displaced = rows[first];
    u32 at = first;
    for (u32 next = 0; (next = std::exchange(keys[at].row, at)) != first; at = next)
      rows[at] = rows[next];
    rows[at] = displaced;
  }
}

}  // namespace

void sort_rows(Histogram& histogram, const Profile& profile, const HistogramOptions& options) {
  constexpr size_t kRowsAtOnce = 1 << 16;
  const RowOrder order(histogram, profile, options);
  const std::span<const Row> rows = histogram.rows;
  LargeVector<RowKey> keys = unset_vector<RowKey>(rows.size());
  parallel_stretches(rows.size(), kRowsAtOnce, options.jobs, [&](size_t first, size_t end) {
    for (size_t row = first; row < end; ++row)
      keys[row] = {order.is_plain() ? rows[row].figures.total_period : 0, 0, static_cast<u32>(row)};
    if (order.is_plain() && histogram.events.count == 1)
      number_kinds(histogram, std::span(keys).subspan(first, end - first));
  });
  parallel_sort(std::span(keys), options.jobs, [&](const RowKey& a, const RowKey& b) {
    if (a.weight != b.weight) return a.weight > b.weight;
    if (a.kind == b.kind && a.kind != 0) return rows[a.row].place.offset < rows[b.row].place.offset;
    return order(rows[a.row], rows[b.row]);
  });
  constexpr size_t kMostRowsCopied = 1 << 20;
  if (rows.size() > kMostRowsCopied) return permute_in_place(histogram.rows, keys);
  LargeVector<Row> sorted = unset_vector<Row>(rows.size());
  parallel_stretches(rows.size(), kRowsAtOnce, options.jobs, [&](size_t first, size_t end) {
    for (size_t at = first; at < end; ++at) sorted[at] = rows[keys[at].row];
  });
  histogram.rows = std::move(sorted);
}

}  // namespace reperf
