#pragma once

#include "analysis/profile/profile.h"
#include "analysis/report/histogram.h"

namespace reperf {

/// The samples that agree in name, in two profiles.
struct ComparedRow {
  /// Each sort key's value, as it is printed.
  std::vector<std::string> names;
  std::array<Weight, 2> weights;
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

  /// In percent; `side` is 0 for the older.
  [[nodiscard]] double share(const ComparedRow& row, size_t side) const;
  [[nodiscard]] double change(const ComparedRow& row) const {
    return share(row, 1) - share(row, 0);
  }
  /// Whether sampling alone would change a share that much more than one time in twenty.
  [[nodiscard]] bool is_share_noise(const ComparedRow& row) const;
};

/// The same for the change from one weight to another.
bool is_weight_noise(const std::array<Weight, 2>& weights);

/// Events are matched by name, unless each profile has just one. Rows are in the order of their
/// names.
std::vector<Comparison> compare_profiles(const Profile& older, const Profile& newer,
                                         const SortKeys& keys);

/// One profile whose two events are the compared one before and after, with frames matched by name
/// alone, across builds. Both have whole chains, and the same label keys.
Profile overlay(Profile older, Profile newer, const Comparison& comparison, const SortKeys& keys);

}  // namespace reperf
