#pragma once

#include <set>
#include "analysis/report/annotation.h"
#include "analysis/report/function_table.h"
#include "output/report/annotation_text.h"

namespace reperf {

/// A key that is no character.
enum Key : int {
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
  /// Throws if the function's code cannot be had.
  using Annotator = std::function<Annotation(const NamedProfile&, u32 event, u32 function)>;

  Browser(Annotator annotator, bool by_total)
      : annotator_(std::move(annotator)), by_total_(by_total) {}

  /// Shows this profile from now on. What the user has chosen stays chosen, by name. The profile
  /// must last until the next call.
  void show(const NamedProfile& profile);
  /// For the last line, until a key is pressed.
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
    /// A function or a thread, and for a function the names that lead to this line.
    u32 subject = 0;
    std::string path;
  };

  void add_line(std::string text, ScreenLine::Look look = ScreenLine::Look::plain, u32 subject = 0,
                std::string path = {});
  void rebuild();
  void list_functions();
  void list_relatives(const Relative& from, const std::string& path, size_t depth);
  void list_threads();
  void list_annotation();
  void open(View view);
  bool move(int key);
  void edit_search(int key);
  void press_on_functions(int key);
  void go_back();
  [[nodiscard]] std::string title() const;
  [[nodiscard]] std::string columns() const;
  [[nodiscard]] StackChoice choice() const;
  [[nodiscard]] std::string key_of(u32 function) const;
  [[nodiscard]] double share(const Weight& weight) const;

  Annotator annotator_;
  const NamedProfile* profile_ = nullptr;
  View view_ = View::functions;
  std::vector<Line> lines_;
  size_t cursor_ = 0;
  size_t top_ = 0;
  size_t page_ = 1;
  /// The line of the table that the cursor is on, or will be on again.
  std::string cursor_path_;

  bool by_total_;
  bool has_chains_ = false;
  Relatives direction_ = Relatives::callers;
  std::set<std::string> expanded_;
  std::optional<u32> event_;
  std::optional<NamedProfile::Thread> thread_;
  std::optional<std::string> module_;
  std::string search_;
  bool searching_ = false;
  std::string annotated_;
  std::string annotation_title_;
  std::string message_;
};

}  // namespace reperf
