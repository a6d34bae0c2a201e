#include "analysis/report/row_order.h"

#include <absl/container/flat_hash_map.h>

#include <numeric>

#include "base/parallel.h"

namespace reperf {
namespace {

/// The position of each item in sorted order; equal items share one.
template <class Item, class Less = std::less<>>
std::vector<u32> rank(const std::vector<Item>& items, unsigned jobs = 1, Less less = {}) {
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
  RowOrder(const Histogram& histogram, const Session& session, const HistogramOptions& options)
      : histogram_(histogram),
        timeline_(session.history()),
        binaries_(session.binaries()),
        options_(options),
        comm_ranks_(rank(histogram.comms)) {
    std::vector<std::string_view> names;
    for (u32 id = 0; id < binaries_.size(); ++id)
      names.emplace_back(binaries_[BinaryId{id}].short_name());
    binary_ranks_ = rank(names);
  }

  bool operator()(const Row& a, const Row& b) const {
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
    for (const SortKey key : options_.keys) {
      if (const auto order = compare(key, a, b); std::is_neq(order)) return std::is_lt(order);
    }
    return place_before(a.place, b.place);
  }

 private:
  [[nodiscard]] std::strong_ordering compare(SortKey key, const Row& a, const Row& b) const {
    const Place& here = a.place;
    const Place& there = b.place;
    switch (key) {
      case SortKey::comm: return comm_ranks_[a.comm] <=> comm_ranks_[b.comm];
      case SortKey::pid: return a.tid <=> b.tid;
      case SortKey::cpu: return a.cpu <=> b.cpu;
      case SortKey::cgroup: return timeline_.name(a.cgroup) <=> timeline_.name(b.cgroup);
      case SortKey::source_line:
      case SortKey::source_file:
        return place_source(binaries_, here, options_.grain()) <=>
               place_source(binaries_, there, options_.grain());
      case SortKey::dso:
        return binary_ranks_[raw(here.binary)] <=> binary_ranks_[raw(there.binary)];
      case SortKey::symbol: break;
    }
    if (!here.named() || !there.named()) {
      return static_cast<int>(there.named()) <=> static_cast<int>(here.named());
    }
    return place_name(binaries_, here) <=> place_name(binaries_, there);
  }

  const Histogram& histogram_;
  const TaskHistory& timeline_;
  const BinaryCatalog& binaries_;
  const HistogramOptions& options_;
  std::vector<u32> comm_ranks_;
  std::vector<u32> binary_ranks_;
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
LargeVector<RowKey> find_kinds(const Histogram& histogram, std::vector<Row>& kinds) {
  absl::flat_hash_map<std::tuple<u64, u64, u32, u32, Tid, Cpu, CommId, BinaryId>, u32> known;
  LargeVector<RowKey> keys;
  keys.reserve(histogram.rows.size());
  for (const Row& row : histogram.rows) {
    const bool shares = !row.place.named() && histogram.events.count == 1;
    auto kind = static_cast<u32>(kinds.size());
    if (shares) {
      kind = known
                 .try_emplace({row.figures.total_period, row.figures.self.period, row.depth,
                               row.comm, row.tid, row.cpu, row.cgroup, row.place.binary},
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

void sort_rows(Histogram& histogram, const Session& session, const HistogramOptions& options) {
  const RowOrder order(histogram, session, options);
  std::vector<Row> kinds;
  LargeVector<RowKey> keys = find_kinds(histogram, kinds);
  const std::vector<u32> ranks = rank(kinds, session.jobs(), std::cref(order));
  for (RowKey& key : keys) key.kind = ranks[key.kind];
  parallel_sort(std::span(keys), session.jobs(), [](const RowKey& a, const RowKey& b) {
    return a.kind != b.kind ? a.kind < b.kind : a.address < b.address;
  });
  LargeVector<Row> rows;
  rows.reserve(keys.size());
  for (const RowKey& key : keys) rows.push_back(histogram.rows[key.row]);
  histogram.rows = std::move(rows);
}

}  // namespace reperf
