#pragma once

#include "output/report/report_text.h"

namespace reperf {

struct ReportColumn {
  /// Neither a key nor a figure if it is a metric, or added.
  Field field;
  const BoundMetric* metric = nullptr;
  AddedFigure added;
  std::string heading;
  size_t width = 0;
  /// It holds a key that tells rows apart, and not something that is summed.
  bool names_rows = false;
  /// For a figure: the width for each event.
  size_t cell_width = 0;
  /// The user has set the width, so longer texts are cut.
  bool is_fixed = false;
  /// For shares: the classes that occur, and what stands above their headings.
  std::vector<u32> classes;
  std::string title;
};

/// The columns of a histogram's table, with their cells as perf writes them. The arguments must
/// outlive it. Each worker has a copy.
class ReportColumns {
 public:
  ReportColumns(const Profile& profile, const Histogram& histogram, const HistogramOptions& options,
                const ReportStyle& style);

  [[nodiscard]] std::span<const ReportColumn> all() const { return columns_; }
  /// What stands between two cells.
  [[nodiscard]] std::string_view gap() const {
    return style_.separator ? std::string_view(separator_) : "  ";
  }

  static void write_heading(TextBuffer& out, const ReportColumn& column);
  /// `level` is the histogram, or the level of its hierarchy that has the row. A symbol at the end
  /// of its line is not padded.
  void write(TextBuffer& out, const ReportColumn& column, const Histogram& level, const Row& row,
             bool ends_line = false);

  /// For a loop over the histogram's rows, whose labels miss the cache in a large table.
  void look_ahead(const Row& row) const;

 private:
  void add_column(const Field& field);
  void add_metrics();
  void add_figures();
  void find_classes(ReportColumn& column) const;
  void measure_keys();
  [[nodiscard]] std::vector<size_t> widths_for(std::span<const Row> rows) const;
  void apply_widths();

  void write_key(TextBuffer& out, const ReportColumn& column, const KeyValue& value) const;
  /// Returns how many of the bytes take no room.
  size_t write_figure(TextBuffer& out, const ReportColumn& column, const Histogram& level,
                      const Row& row, u32 member);

  const Profile& profile_;
  const Histogram& histogram_;
  const HistogramOptions& options_;
  const ReportStyle& style_;
  std::string separator_;
  std::vector<ReportColumn> columns_;
  /// By column and event. Rows are sorted, so a share is nearly always that of the row before.
  std::vector<std::pair<u64, std::string>> last_percents_;
};

/// The one value that a filter leaves for a key, which makes that key's column pointless.
std::optional<std::string> sole_value(const Key* key, const SampleFilter& filter);

}  // namespace reperf
