#pragma once

#include "output/report/report_columns.h"

namespace reperf {

/// Whether the row is heavy enough for the style.
bool is_shown(const Row& row, const Histogram& histogram, const ReportStyle& style);

/// Writes a histogram's table as perf does, to the byte. Each worker has a copy.
class TableText {
 public:
  TableText(const Profile& profile, const Histogram& histogram, const HistogramOptions& options,
            const ReportStyle& style);

  void write_heading(TextBuffer& out) const;
  /// With their call graphs.
  void write_rows(TextBuffer& out, std::span<const Row> rows);
  void write_row(TextBuffer& out, std::string_view prefix, const Row& row);

  /// The same for a hierarchy. The rows are part of its outline.
  void write_outline_heading(TextBuffer& out) const;
  void write_outline(TextBuffer& out, std::span<const OutlineRow> rows);

 private:
  [[nodiscard]] std::span<const ReportColumn> figure_columns() const;
  [[nodiscard]] std::vector<const ReportColumn*> columns_of_level(size_t depth) const;
  /// What a hierarchy's lowest level is indented by.
  [[nodiscard]] size_t deepest_indent() const;
  [[nodiscard]] bool hides_all_below(const OutlineRow& row) const;
  void write_below(TextBuffer& out, const Row& row) const;

  const Histogram& histogram_;
  const ReportStyle& style_;
  ReportColumns columns_;
  CallGraphWriter graphs_;
};

}  // namespace reperf
