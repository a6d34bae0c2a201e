#pragma once

#include "analysis/profile/profile.h"
#include "analysis/report/table/histogram.h"

namespace reperf {

/// What perf's --compute chooses.
enum class DiffMeasure : u8 { delta, absolute_delta, ratio, weighted, cycles };

/// What the older and the newer period are multiplied by, for DiffMeasure::weighted.
using DiffFactors = std::array<i32, 2>;

/// The samples that agree in name, in two profiles.
struct ComparedRow {
  /// Each sort key's value, as it is printed.
  std::vector<std::string> names;
  std::array<Weight, 2> weights;

  /// A double would round long periods.
  [[nodiscard]] long double weighted_change(DiffFactors factors) const {
    return static_cast<long double>(weights[1].period) * factors[1] -
           static_cast<long double>(weights[0].period) * factors[0];
  }
  [[nodiscard]] long double period_change() const { return weighted_change({1, 1}); }
  /// Unset without a period before.
  [[nodiscard]] std::optional<double> ratio() const;
  /// Neither profile has it: it is a third one's.
  [[nodiscard]] bool is_absent() const { return weights[0].samples + weights[1].samples == 0; }
};

/// One event of an older and a newer profile.
struct Comparison {
  std::string event;
  std::array<EventIndex, 2> event_indexes{};
  std::array<Weight, 2> totals;
  /// The samples that the tests of noise reckon with, in which a long wait counts as many.
  std::array<u64, 2> trials{};
  std::array<Losses, 2> losses;
  /// Unset if the events count different things, so that only their shares can be compared.
  std::optional<WeightUnit> unit;
  std::vector<ComparedRow> rows;
  /// Which of the profiles the newer is. The baseline is number 0.
  size_t file = 1;
  std::array<std::string, 2> event_names;
  /// Whether each event is a wall clock.
  std::array<bool, 2> lasts{};

  /// In percent; `side` is 0 for the older.
  [[nodiscard]] double share(const ComparedRow& row, size_t side) const;
  [[nodiscard]] double change(const ComparedRow& row) const {
    return share(row, 1) - share(row, 0);
  }
  /// Whether sampling alone would change a share that much more than one time in twenty.
  [[nodiscard]] bool is_share_noise(const ComparedRow& row) const;
};

/// A wait is one sample however long it is, but it was measured and not drawn by chance. So for the
/// tests of noise it counts as many.
Weight as_clock_ticks(Weight weight);

/// Whether sampling alone would turn one weight into the other more than one time in twenty.
bool is_weight_noise(const std::array<Weight, 2>& weights);

/// Events are matched by name, unless each profile has just one. Rows are in the order of their
/// names. With `relative`, shares are of the samples that passed the filters.
std::vector<Comparison> compare_profiles(const Profile& older, const Profile& newer,
                                         const SortKeys& keys, bool relative = false);

/// One event of the baseline against each later profile that has it. It is never empty, and its
/// members have the same rows in the same order.
using ComparisonSet = std::vector<Comparison>;

/// The first profile is the baseline.
std::vector<ComparisonSet> compare_with_baseline(std::span<const Profile> profiles,
                                                 const SortKeys& keys, bool relative);

struct DiffOrder {
  DiffMeasure measure = DiffMeasure::absolute_delta;
  DiffFactors factors{1, 1};
  /// The profile whose measure orders the rows; with 0, the baseline's shares do.
  size_t file = 1;
  /// Drops the rows that the baseline lacks.
  bool baseline_only = false;
};

void arrange_rows(ComparisonSet& set, const DiffOrder& order);

/// One profile whose two events are the compared one before and after, with frames matched by name
/// alone, across builds. Both have whole chains, and the same label keys.
Profile overlay(Profile older, Profile newer, const Comparison& comparison, const SortKeys& keys);

}  // namespace reperf
