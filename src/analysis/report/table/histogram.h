#pragma once

#include <string>
#include <vector>

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include "analysis/profile/profile_builder.h"
#include "analysis/report/call_tree.h"
#include "analysis/report/table/row_keys.h"
#include "analysis/report/table/row_sums.h"
#include "format/metrics/metric.h"

namespace reperf {

/// Which events share a table, each with columns of its own.
enum class Grouping : u8 {
  none,
  /// Those that were recorded as a group.
  recorded,
  /// The same, but all events if the recording has no groups.
  forced,
};

/// Whether rows have their part of the elapsed time beside the overhead, and which orders them.
enum class LatencyUse : u8 { none, beside, first };

inline constexpr std::array kModeFigures{Figure::kernel, Figure::user, Figure::guest_kernel,
                                         Figure::guest_user};

/// Only the samples whose label for the key is accepted get into rows.
struct LabelFilter {
  const Key* key;
  std::function<bool(const Label&)> accepts;
};

struct HistogramOptions {
  SortKeys keys{{&kCommKey, &kBinaryKey, &kSymbolKey}};
  SampleFilter filter;
  /// Callers get rows too, and each row a total that includes its callees. The filter's binaries
  /// and symbols then select rows, not samples.
  bool children = false;
  /// Percentages are of the samples that passed the filters, not of all.
  bool relative = false;

  Grouping grouping = Grouping::recorded;

  /// Each row's own period is also split by privilege level.
  bool by_mode = false;
  /// Without this, keys that sum up a row tell rows apart like any other.
  bool takes_means = false;
  bool call_trees = false;
  ChainOrder order = ChainOrder::callee;
  double min_branch_percent = 0.5;
  /// If set, only this event gets a histogram. For metrics, a leader brings its group along.
  std::optional<EventIndex> event;
  /// If set, only the stacks with labels that it accepts count.
  std::function<bool(LabelSetId)> accepts_labels;
  /// If set, gives the metrics that a table of the events with these names has for each row.
  std::function<BoundMetrics(std::span<const std::string>)> metrics_over;
  unsigned jobs = 1;

  std::vector<LabelFilter> label_filters;
  /// Only functions with this in their names get rows.
  std::string symbol_part;
  LatencyUse latency = LatencyUse::none;
  /// The member of a group whose figures order the rows. A smaller group goes by its first.
  u32 sorted_member = 0;
  /// Each key is a level that divides the rows of the level above.
  bool hierarchy = false;
  /// Events without samples get a histogram too.
  bool keeps_empty = false;
  /// Each row keeps the times of this many of its samples.
  u32 sample_times = 0;

  [[nodiscard]] bool sums(const Key& key) const { return takes_means && key.is_summed(); }
  [[nodiscard]] bool counts_latency() const {
    return latency != LatencyUse::none || keys.names(Figure::latency) ||
           keys.names(Figure::latency_children);
  }
};

/// What one event contributes to a row.
struct Figures {
  Weight self;
  /// With callees, if the options ask for them; otherwise the same as `self.period`.
  u64 total_period = 0;
};

struct Row {
  /// What the row goes by in the histogram's `keys`.
  LabelSetId labels{};
  PlaceId group{};
  /// One of that group.
  Place place;
  /// For the histogram's first event.
  Figures figures;
  /// Where its figures for further events start in the histogram's `further_figures`.
  u32 further = 0;
  /// The longest chain in the row's call tree.
  u32 depth = 0;
  /// An index into the histogram's `trees`; the first tree is empty.
  u32 tree = 0;
  /// Its position before sorting, by which the histogram has its `sums` and `sample_times`.
  u32 number = 0;
};

/// A row of a hierarchy.
struct OutlineRow {
  u32 depth;
  /// Among the rows of that level.
  u32 index;
};

/// The samples of one event, or of a group of them, summed by the sort keys.
struct Histogram {
  EventSpan events;
  /// What percentages are of, for each of the events.
  std::vector<Weight> totals;
  /// Heaviest first.
  LargeVector<Row> rows;
  std::vector<Figures> further_figures;
  std::shared_ptr<const RowKeys> keys;
  RowSums sums;
  /// What shares of latency are of, for each of the events.
  std::vector<u64> total_latencies;
  /// The sum of the rows' mean periods, for each of the events. Only for rows of blocks.
  std::vector<u64> total_means;
  /// Of the first event, ascending, and spread evenly over a row's own samples.
  std::vector<std::vector<Timestamp>> sample_times;
  /// Of the first event only.
  std::vector<std::vector<CallNode>> trees{{}};
  /// Branches lighter than this are left out of the trees.
  u64 min_branch_period = 0;
  /// Their inputs are positions among the events.
  BoundMetrics metrics;

  /// In a hierarchy, `rows` are its lowest level. These have the others, the keys that each level
  /// adds, and all rows, each followed by those below it.
  std::vector<Histogram> upper_levels;
  std::vector<std::vector<const Key*>> level_keys;
  std::vector<OutlineRow> outline;

  [[nodiscard]] const Histogram& level(size_t depth) const {
    return depth < upper_levels.size() ? upper_levels[depth] : *this;
  }
  [[nodiscard]] std::span<const ProfileEvent> events_in(const Profile& profile) const {
    return std::span(profile.events).subspan(raw(events.first), events.count);
  }
  [[nodiscard]] const Figures& figures(const Row& row, u32 member) const {
    return member == 0 ? row.figures : further_figures[row.further + member - 1];
  }
  [[nodiscard]] u64 amount(Figure figure, const Row& row, u32 member) const;
  /// What the amounts of a figure that is a share are of.
  [[nodiscard]] u64 whole(Figure figure, u32 member) const;
  /// From the row's own weights, in the metric's unit. NaN if it has none, or a divisor is zero.
  [[nodiscard]] double value_of(const BoundMetric& metric, const Row& row) const;
  /// As the row shows it, for one of the events.
  [[nodiscard]] KeyValue value(const Profile& profile, const Key& key, const Row& row,
                               u32 member = 0) const;
  [[nodiscard]] bool is_in(const Row& row, LabelSetId labels, PlaceId place) const {
    return (*keys)[place] == row.group && (*keys)[labels] == row.labels;
  }
};

/// The details that a profile must keep for such histograms.
ProfileOptions profile_options_for(const HistogramOptions& options);

/// A histogram for each event or group that has samples.
std::vector<Histogram> build_histograms(const Profile& profile, const HistogramOptions& options);

/// The chains that pass through a row, each from the row's first frame in that order.
std::vector<StackPart> chains_through(const Profile& profile, const Histogram& histogram,
                                      const Row& row, const HistogramOptions& options);

}  // namespace reperf
