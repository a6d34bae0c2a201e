#pragma once

#include "base/files/file.h"
#include "base/files/temporary_name.h"
#include "cli/syntax/options.h"
#include "format/records/stat_records.h"
#include "output/stat/stat_text.h"

namespace reperf {

/// Where and how `stat` prints its tables.
class StatOutput {
 public:
  OptionTable options();

  /// Opens the destination, so that a bad one is refused before anything runs. `recording` is
  /// where the counts are read from, if they are not taken now.
  void open(bool intervals, const std::optional<std::string>& recording = std::nullopt);

  [[nodiscard]] Aggregation aggregation() const {
    return aggregation_.value_or(Aggregation::global);
  }
  /// Learns about caches and clusters, if the rows need that. Throws Error if they are not known.
  void settle_places(const std::function<CpuSharing()>& find_sharing);
  [[nodiscard]] StatAggregator make_aggregator(CpuLocator locate) const {
    return {aggregation(), scale_, std::move(locate), details_};
  }
  /// The settings that `stat record` stores with its counts.
  [[nodiscard]] StatConfig config() const;
  /// Adopts the stored settings for `stat report`, except where an option overrules them.
  void follow(const StatConfig& kept);
  /// Whether a note on standard error would land among CSV or JSON lines.
  [[nodiscard]] bool notes_would_intrude() const {
    return (json_ || style_.format != StatFormat::text) && !path_ && !log_fd_;
  }

  [[nodiscard]] bool is_quiet() const { return quiet_; }
  /// Leaves out the tables, as --quiet does, but not the notes.
  void print_no_tables() { prints_tables_ = false; }
  /// Whether intervals are to be followed by the whole run's table.
  [[nodiscard]] bool wants_summary() const { return summary_ && style_.intervals; }

  /// Chooses --metric-only, unless an option has said otherwise.
  void prefer_metrics_only() { metrics_only_ = metrics_only_.value_or(true); }
  /// For --table.
  void list_runs();

  void print(StatTable table, std::string_view title);
  void print_summary(StatTable table, std::string_view title);

 private:
  OptionTable row_options();
  void check_options() const;
  void open_file(const std::string& path, mode_t mode);
  std::string format(const StatTable& table, std::string_view title);
  void write(std::string_view text);

  std::optional<Aggregation> aggregation_;
  PlaceDetails details_;
  bool scale_ = true;
  bool json_ = false;
  bool quiet_ = false;
  bool prints_tables_ = true;
  bool summary_ = false;
  bool marks_summary_ = true;
  bool clears_screen_ = false;
  bool hides_zeros_ = false;
  bool group_digits_ = true;
  bool append_ = false;
  std::optional<bool> metrics_only_;
  std::vector<std::string> metric_headings_;
  StatStyle style_;
  std::optional<std::string> path_;
  std::optional<int> log_fd_;
  UniqueFd file_;
  /// Set if the file is new and has no table yet, so that a run that fails leaves none.
  std::optional<TemporaryName> unused_file_;
  bool replaces_contents_ = false;
  std::string pending_;
  u64 tables_printed_ = 0;
};

}  // namespace reperf
