#pragma once

#include "fleet/views/coverage.h"
#include "output/report/report_text.h"

namespace reperf {

/// How long the host and the period of each row of a table were watched, so that a row without
/// data cannot pass for an idle one, nor a half-watched one for a quiet one.
///
/// An interval counts in the period in which it began, as its samples do.
class WatchedRows {
 public:
  /// The coverage is of an answer for these keys, and must outlive this. Throws if they make too
  /// many rows.
  WatchedRows(const Coverage& coverage, const SortKeys& keys);

  /// Gives each host and period without samples a stack that weighs nothing, and so a row.
  void add_empty_rows(Profile& profile) const;
  /// The amounts beside the shares, and what was watched if the keys have host or time. With
  /// `children`, amounts are given with callees too. The arguments must outlive the figures.
  [[nodiscard]] std::vector<AddedFigure> figures(const Profile& profile, const Histogram& table,
                                                 bool children) const;

 private:
  struct Watched {
    Millis time{};
    double percent = 0;
  };

  [[nodiscard]] size_t period_count() const { return periods_ ? periods_->count : 1; }
  [[nodiscard]] size_t host_in(const Profile& profile, LabelSetId labels) const;
  [[nodiscard]] size_t period_in(const Profile& profile, LabelSetId labels) const;
  [[nodiscard]] LabelSet labels_of(const Profile& profile, size_t cell) const;
  /// `level` is as for AddedFigure.
  [[nodiscard]] Watched of_row(const Profile& profile, const Histogram& table,
                               const Histogram& level, const Row& row) const;

  const Coverage& coverage_;
  bool by_host_;
  std::optional<Periods> periods_;
  /// By host and then by period, as far as the keys tell those apart.
  std::vector<Millis> cells_;
  std::vector<Millis> of_periods_;
};

}  // namespace reperf
