#pragma once

#include <memory>
#include <set>
#include "analysis/report/annotation.h"
#include "analysis/report/histogram.h"
#include "analysis/report/thread_list.h"
#include "output/report/annotation_text.h"

namespace reperf {

/// The codes of keys that type no character.
enum SpecialKey : int {
  kKeyUp = 0x200000,
  kKeyDown,
  kKeyLeft,
  kKeyRight,
  kKeyPageUp,
  kKeyPageDown,
  kKeyHome,
  kKeyEnd,
  kKeyBackspace,
  kKeyEnter = '\n',
  kKeyEscape = 27
};

struct ScreenLine {
  enum class Look : u8 { plain, faint, warm, hot, heading, chosen };

  std::string text;
  Look look = Look::plain;
};

/// The terminal browser's state, apart from any terminal: keys go in, and lines come out.
class Browser {
 public:
  /// The options' keys and filter say what the rows are; `children` says that they are ordered by
  /// their totals at first.
  explicit Browser(HistogramOptions options);

  /// What a profile must keep for a browser with these options.
  [[nodiscard]] ProfileOptions profile_options() const;

  /// Shows this profile from now on. What the user has chosen stays chosen. The profile must last
  /// until the next call, and all must be from one session.
  void show(const Profile& profile);
  /// Shows a message on the last line until a key is pressed.
  void announce(std::string message) { message_ = std::move(message); }

  /// False if the user wants to leave.
  bool press(int key);
  [[nodiscard]] std::vector<ScreenLine> render(size_t height);

  /// The table alone, for output that is not a terminal.
  [[nodiscard]] std::string plain_table(size_t most_rows) const;

 private:
  enum class View : u8 { functions, threads, annotation, help };

  struct Line {
    ScreenLine shown;
    /// The function or the thread that it is about.
    Place place;
    u32 thread = 0;
    /// Stands for the rows and frames that lead to this line.
    std::string path;
  };

  Line& add_line(std::string text, ScreenLine::Look look = ScreenLine::Look::plain);
  void rebuild();
  void sum_rows();
  void list_functions();
  void list_relatives(const CallTree& tree, CallTree::Node from, const std::string& path,
                      size_t depth);
  void list_threads();
  void list_annotation();
  void open(View view);
  bool move(int key);
  void edit_search(int key);
  void press_on_functions(int key);
  void go_back();
  [[nodiscard]] std::string title() const;
  [[nodiscard]] std::string columns() const;
  [[nodiscard]] EventIndex event() const { return event_.value_or(profile_->main_event()); }
  [[nodiscard]] bool is_chosen(LabelSetId labels) const {
    return !thread_ || (*threads_)[labels] == *thread_;
  }
  [[nodiscard]] bool is_listed(const Row& row, const std::string& wanted) const;
  [[nodiscard]] double share(u64 period) const {
    return percent_of(period, profile_->event(event()).total.period);
  }

  HistogramOptions options_;
  const Profile* profile_ = nullptr;
  std::unique_ptr<ThreadList> threads_;
  /// Of the chosen event and thread.
  Histogram histogram_;
  /// Of the keys' columns.
  std::vector<size_t> widths_;
  View view_ = View::functions;
  std::vector<Line> lines_;
  size_t cursor_ = 0;
  size_t top_ = 0;
  size_t page_ = 1;
  /// The line of the table that the cursor is on, or will be on again.
  std::string cursor_path_;

  bool by_total_;
  bool has_chains_ = false;
  /// Callee order leads to callers.
  ChainOrder direction_ = ChainOrder::callee;
  std::set<std::string> expanded_;
  std::optional<EventIndex> event_;
  std::optional<ThreadList::Thread> thread_;
  std::optional<std::string> module_;
  std::string search_;
  bool searching_ = false;
  Place annotated_;
  std::string annotation_title_;
  std::string message_;
};

}  // namespace reperf
