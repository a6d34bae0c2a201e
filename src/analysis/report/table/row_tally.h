#pragma once

#include "analysis/report/table/histogram.h"

namespace reperf {

/// Sums stacks into the rows of a histogram, on all cores.
///
/// A row belongs to one group of label sets, so the stacks are first put in the order of those.
/// Then a worker takes one group at a time, and finds a place's row in a plain array. Only a group
/// that is too large for one worker has several rows for a place, which are added up afterwards.
class RowTally {
 public:
  /// The arguments must outlive it. The histogram has its events and keys. `stacks` are those that
  /// count, and `wanted_places` those that may get rows.
  RowTally(const Profile& profile, const HistogramOptions& options, std::vector<u32> stacks,
           const std::vector<bool>& wanted_places, Histogram& histogram);

  /// Of an event's stacks that reached a row.
  struct Kept {
    Weight weight;
    u64 latency = 0;
  };
  /// Fills in the rows, in no particular order, with their figures and sums.
  std::vector<Kept> add_rows();

  /// Told that a stack of the first event reaches a row, with the part of its chain from there on.
  using Reach = std::function<void(const Row&, StackPart, bool is_self, unsigned worker)>;
  /// After `add_rows`, goes through the stacks again for the rows that `wants` accepts.
  void revisit(const std::function<bool(const Row&)>& wants, const Reach& reach);

 private:
  static constexpr u32 kNoRow = ~u32{0};

  struct Slot {
    u32 row = kNoRow;
    /// The last stack that reached the row, since recursion must count only once.
    u32 last_stack = kNoRow;
  };
  /// The rows that one worker has made of a share of the stacks.
  struct Share {
    LargeVector<Row> rows;
    std::vector<Figures> further_figures;
    RowSums sums;
    std::vector<Kept> kept;
  };

  void sort_by_labels();
  [[nodiscard]] LabelSetId labels_of(u32 stack) const {
    return keys_[profile_.stacks[stack].origin.labels];
  }
  /// Calls `visit(labels, stacks, the worker's slots)` for each group in the share.
  template <class Visit>
  void for_each_group(size_t share, unsigned worker, Visit visit);
  /// Calls `visit(place, start of its part of the chain, whether the sample itself is there)`.
  template <class Visit>
  void for_each_place(const Stack& stack, Visit visit) const;
  void look_ahead(std::span<const u32> stacks, size_t at) const;
  void add_group(LabelSetId labels, std::span<const u32> stacks, std::span<Slot> slots,
                 Share& share) const;
  void join(Share& share);

  const Profile& profile_;
  const HistogramOptions& options_;
  const std::vector<bool>& wanted_places_;
  Histogram& histogram_;
  const RowKeys& keys_;
  std::vector<u32> stacks_;
  size_t shares_;
  /// For each worker and for `join`, by group of places. Between groups of labels, none has a row.
  std::vector<LargeVector<Slot>> slots_;
};

}  // namespace reperf
