#include "analysis/row_order.h"

#include <numeric>

#include "base/parallel.h"

namespace reperf {
namespace {

/// The position of each name in sorted order; equal names share one.
std::vector<u32> rank_names(const std::vector<std::string_view>& names) {
  std::vector<u32> order(names.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](u32 a, u32 b) { return names[a] < names[b]; });
  std::vector<u32> ranks(names.size());
  for (u32 i = 1; i < order.size(); ++i) {
    ranks[order[i]] = names[order[i]] == names[order[i - 1]] ? ranks[order[i - 1]] : i;
  }
  return ranks;
}

class RowOrder {
 public:
  RowOrder(const Histogram& histogram, const Session& session, const HistogramOptions& options)
      : histogram_(histogram),
        timeline_(session.timeline()),
        binaries_(session.binaries()),

        options_(options),
        comm_ranks_(rank_names({histogram.comms.begin(), histogram.comms.end()})) {
    std::vector<std::string_view> names;
    for (u32 id = 0; id < binaries_.size(); ++id)
      names.emplace_back(binaries_[BinaryId{id}].short_name());
    binary_ranks_ = rank_names(names);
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
  const Timeline& timeline_;
  const BinaryCatalog& binaries_;
  const HistogramOptions& options_;
  std::vector<u32> comm_ranks_;
  std::vector<u32> binary_ranks_;
};

}  // namespace

void sort_rows(Histogram& histogram, const Session& session, const HistogramOptions& options) {
  const RowOrder order(histogram, session, options);
  parallel_sort(std::span(histogram.rows), session.jobs(), std::cref(order));
}

}  // namespace reperf
