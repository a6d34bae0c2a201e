#pragma once

#include <set>

#include "output/terminal/pane.h"
#include "output/terminal/table_rows.h"

namespace reperf {

/// The browser's main view: a line for each row, which expands into its callers or callees.
///
/// What it cannot do, it throws as an Error for the footer.
class FunctionTable {
 public:
  explicit FunctionTable(TableOptions options);

  [[nodiscard]] const TableRows& rows() const { return rows_; }

  void show(const Profile& profile);
  /// The profile has what the keys need. It may be from another session.
  void regroup(SortKeys keys, const Profile& profile);
  void search(std::string pattern);
  void choose_event(EventIndex event);
  void choose_thread(std::optional<ThreadList::Thread> thread);
  void press(int key);
  /// Undoes the search, or else a zoom.
  void undo();

  /// The function that the cursor is on, and the labels of its row.
  [[nodiscard]] std::pair<Place, RowLabels> function_at_cursor();

  /// Without a width, it is laid out as text.
  Pane& pane(std::optional<size_t> width);
  [[nodiscard]] std::string plain_text(size_t most_rows);

 private:
  struct Line {
    /// The row that it shows, or is a relative of.
    TableRows::Entry entry;
    Place place;
    /// Stands for the rows and frames that lead to this line, in later profiles too.
    std::string path;
    bool is_relative = false;
  };

  void sum();
  void select();
  void list();
  void list_relatives(const TableRows::Entry& entry, const std::string& path);
  void list_branches(const CallTree& tree, CallTree::Node from, const Line& parent, size_t depth);
  [[nodiscard]] bool is_expanded(const std::string& path, double share, size_t depth) const;
  [[nodiscard]] std::string title() const;
  const Line& line_at_cursor();
  void zoom_binary();
  void next_event();

  TableRows rows_;
  bool has_chains_ = false;
  /// Callee order leads to callers.
  ChainOrder direction_;
  bool expands_heavy_ = false;
  /// The lines that are expanded where they would otherwise not be, or the reverse.
  std::set<std::string> toggled_;
  /// The line that the cursor is on, or will be on again.
  std::string cursor_path_;

  std::optional<size_t> width_;
  /// Whether `lines_` and `pane_` are up to date.
  bool is_listed_ = false;
  std::vector<Line> lines_;
  Pane pane_;
};

}  // namespace reperf
