#pragma once

#include <optional>

#include "output/report/report_columns.h"

namespace reperf {

/// The columns of `report`, arranged for the browser so that the last one, which usually has the
/// function's name, stays in view.
class TableColumns {
 public:
  struct Layout {
    /// Of the screen; nothing for text, whose lines may have any length.
    std::optional<size_t> width;
    bool has_totals = false;
    /// How many of the histogram's events have figures.
    u32 events = 1;
  };

  /// The profile and the histogram must outlive it.
  TableColumns(const Profile& profile, const Histogram& histogram, HistogramOptions options,
               ReportStyle style, const Layout& layout);
  TableColumns(const TableColumns&) = delete;
  TableColumns& operator=(const TableColumns&) = delete;

  /// These two leave the first character to the caller.
  [[nodiscard]] std::string heading() const;
  /// `depth` is the row's level in a hierarchy.
  [[nodiscard]] std::string line(const Row& row, size_t depth);

 private:
  [[nodiscard]] size_t width_of(const ReportColumn& column) const;
  [[nodiscard]] std::vector<size_t> fitted_widths() const;
  [[nodiscard]] bool is_level(const ReportColumn& column) const {
    return options_.hierarchy && column.names_rows;
  }

  const Profile& profile_;
  const Histogram& histogram_;
  HistogramOptions options_;
  ReportStyle style_;
  Layout layout_;
  size_t gap_;
  std::optional<ReportColumns> columns_;
};

}  // namespace reperf
