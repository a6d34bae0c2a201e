#pragma once

#include "analysis/profile/named_profile.h"
#include "analysis/report/histogram.h"

namespace reperf {

/// The samples that agree in name, in two profiles. What is not compared by is empty.
struct ComparedRow {
  std::string comm;
  std::string module;
  /// With its mark, as in "[k] schedule".
  std::string function;
  std::array<Weight, 2> weights;
};

/// One event of an older and a newer profile.
struct Comparison {
  std::string event;
  std::array<u32, 2> event_indexes{};
  std::array<Weight, 2> totals;
  std::vector<ComparedRow> rows;

  /// In percent; `side` is 0 for the older.
  [[nodiscard]] double share(const ComparedRow& row, size_t side) const;
  [[nodiscard]] double change(const ComparedRow& row) const {
    return share(row, 1) - share(row, 0);
  }
  /// Whether sampling alone would give a change of that size more than one time in twenty.
  [[nodiscard]] bool is_noise(const ComparedRow& row) const;
};

/// Events are matched by name, unless each profile has just one. Rows are in the order of their
/// names. The keys are among comm, dso and symbol.
std::vector<Comparison> compare_profiles(const NamedProfile& older, const NamedProfile& newer,
                                         const std::vector<SortKey>& keys);

/// One profile whose two events are the compared one before and after, with functions matched by
/// name alone, across builds.
NamedProfile overlay(NamedProfile older, NamedProfile newer, const Comparison& comparison);

}  // namespace reperf
