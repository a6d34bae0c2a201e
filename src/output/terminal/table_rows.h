#pragma once

#include <memory>
#include <optional>

#include "analysis/keys/trace_keys.h"
#include "analysis/report/threads/thread_list.h"
#include "output/report/report_text.h"

namespace reperf {

/// For sums from a store. They have no threads, and keys of their own.
struct StoreGrouping {
  std::function<SortKeys(std::string_view text, SortKeys usual)> parse;
  std::vector<std::string_view> key_names;
};

struct TableOptions {
  /// The keys and the filter say what the rows are; `children` says that they are ordered by their
  /// totals at first.
  HistogramOptions rows;
  ReportStyle style;
  /// Rows with fewer samples of their own are left out.
  u64 least_samples = 0;
  /// Code at this privilege level gets no rows.
  std::optional<CpuMode> hidden_level;
  /// The call chains are branch histories.
  bool shows_branch_history = false;
  /// Whether rows expand into callers or callees at first; unset for callers.
  std::optional<ChainOrder> order;
  /// Lighter callers and callees are left out. A fractal has its own threshold in the style.
  double min_relative_percent = 0;
  /// As text, each row has its call graph below it, as in a report.
  bool prints_graphs = false;
  /// The profile tells threads apart, and has the samples of each instruction.
  bool has_details = true;
  /// Their fields are sort keys too.
  std::optional<TraceEvents> tracepoints;
  /// Follows the event in the title.
  std::string scope;
  std::optional<StoreGrouping> store;
};

bool is_code_at_level(const Profile& profile, const Place& place, CpuMode level);

/// A row's labels in a form that holds for later profiles too.
using RowLabels = std::vector<std::pair<const Key*, Label>>;
bool has_labels(const Profile& profile, LabelSetId labels, const RowLabels& wanted);

/// Which rows the browser's table has: the sums of a profile, as the user has grouped, ordered,
/// zoomed and searched them.
class TableRows {
 public:
  struct Entry {
    const Row* row;
    /// Its level in a hierarchy.
    size_t depth;
  };

  TableOptions options;
  /// After a change to these or to the options, call `sum`.
  bool by_total;
  std::optional<EventIndex> chosen_event;
  std::optional<ThreadList::Thread> thread;
  /// After a change to these, call `select`. The first is a binary's long name.
  std::optional<std::string> binary;
  std::string pattern;

  explicit TableRows(TableOptions table);
  TableRows(const TableRows&) = delete;
  TableRows& operator=(const TableRows&) = delete;

  /// What a profile must keep for rows with these keys, and for the other views if it has details.
  [[nodiscard]] ProfileOptions profile_options(const SortKeys& keys) const;
  /// Whether the present profile keeps that.
  [[nodiscard]] bool can_group_by(const SortKeys& keys) const;
  /// Parses the sort keys that the user has typed. Throws for an unknown one.
  [[nodiscard]] SortKeys keys_named(std::string_view text) const;

  /// The names of the keys that the user may type.
  [[nodiscard]] std::vector<std::string_view> key_names() const;

  void sum(const Profile& profile);
  void select();

  [[nodiscard]] const Profile& profile() const { return *profile_; }
  /// Its `rows` are only the selected ones.
  [[nodiscard]] const Histogram& histogram() const { return histogram_; }
  /// Each is followed by those below it.
  [[nodiscard]] std::span<const Entry> entries() const { return entries_; }
  /// See SearchResult.
  [[nodiscard]] const std::string& search_problem() const { return search_problem_; }

  /// The events that have figures side by side; usually one.
  [[nodiscard]] EventSpan events() const;
  [[nodiscard]] bool is_chosen(LabelSetId labels) const {
    return !thread || (*threads_)[labels] == *thread;
  }
  /// The keys that tell rows apart, down to that depth.
  [[nodiscard]] std::vector<const Key*> keys_at(size_t depth) const;
  /// What orders the row, in percent.
  [[nodiscard]] double share_of(const Entry& entry) const;
  [[nodiscard]] std::string binary_of(const Place& place) const;

 private:
  [[nodiscard]] bool is_side_by_side() const {
    return options.rows.grouping == Grouping::forced || options.rows.sorted_member != 0;
  }
  [[nodiscard]] bool is_worth_showing(const Entry& entry) const;
  std::vector<bool> find_matches();

  Weighing first_weighing_;
  const Profile* profile_ = nullptr;
  std::unique_ptr<ThreadList> threads_;
  Histogram histogram_;
  /// All of the lowest level, and what a search looks at, once one has been made.
  LargeVector<Row> all_rows_;
  std::vector<std::string> names_;
  std::vector<Entry> entries_;
  std::string search_problem_;
};

}  // namespace reperf
