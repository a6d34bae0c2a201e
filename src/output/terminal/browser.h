#pragma once

#include <functional>
#include <optional>

#include "output/terminal/code_view.h"
#include "output/terminal/detail_reader.h"
#include "output/terminal/function_table.h"
#include "output/terminal/thread_choice.h"

namespace reperf {

struct BrowserOptions {
  TableOptions table;
  AnnotationOptions annotation;
  /// Gets a profile with these options, to replace the one that is shown. If it throws, that stays.
  std::function<const Profile&(const ProfileOptions&)> read_again;
  /// Needed if the table's profile has no details.
  DetailReader::Read read_details;
};

/// The terminal browser's state, apart from any terminal: keys go in, and lines come out.
///
/// It has the footer, and passes keys to the topmost view: the help, the list of threads, the
/// code, or else the table.
class Browser {
 public:
  explicit Browser(BrowserOptions options);
  Browser(const Browser&) = delete;
  Browser& operator=(const Browser&) = delete;

  /// What a profile must keep for this browser.
  [[nodiscard]] ProfileOptions profile_options() const {
    return table_.rows().profile_options(table_.rows().options.rows.keys);
  }

  /// Shows this profile from now on. What the user has chosen stays chosen. The profile must last
  /// until the next call, and be from the same session as the last, unless the code is closed.
  void show(const Profile& profile);
  /// Shows a message at the bottom until a key is pressed.
  void announce(std::string message) { message_ = std::move(message); }
  void announce(const Error& error);
  [[nodiscard]] bool has_message() const { return !message_.empty(); }
  /// The share of the samples that the profile lacks, since they are still being read.
  void set_share_left(double share) { share_left_ = share; }
  /// What the key n shows.
  void set_notes(std::vector<std::string> notes) { notes_ = std::move(notes); }

  /// Opens the code of the heaviest function with this name, or with any. False if no such function
  /// has samples. Throws if its code cannot be had. With `is_main_view`, q leaves from there.
  bool open_code(const std::optional<std::string>& name, bool is_main_view);
  [[nodiscard]] bool shows_code() const { return code_.has_value(); }
  void close_code();

  /// False if the user wants to leave.
  bool press(int key);
  /// Whether the last key has left slow work, which `finish_work` does once the screen says so.
  [[nodiscard]] bool has_work() const { return static_cast<bool>(work_); }
  void finish_work();
  [[nodiscard]] std::vector<ScreenLine> render(size_t width, size_t height);

  /// The table or the code, for output that is not a terminal.
  [[nodiscard]] std::string plain_text(size_t most_rows);

 private:
  enum class Question : u8 { none, filter, search_forwards, search_backwards, sort_keys };

  void ask(Question question, std::string start = {});
  void edit_answer(int key);
  void take_answer(Question question);
  void defer(std::string message, std::function<void()> work);
  void regroup(const SortKeys& keys);
  void list_threads();
  void zoom_into(const std::optional<ThreadList::Thread>& thread);
  /// Goes back to the whole profile if no thread is chosen any more.
  void follow_zoom();
  void open_code_at_cursor();
  [[nodiscard]] bool has_details() const { return table_.rows().options.has_details; }
  bool press_on_table(int key);
  bool press_on_code(int key);
  void press_on_threads(int key);
  Pane& top_pane(size_t width);
  [[nodiscard]] std::vector<std::string> footer(const Pane& pane, size_t width) const;
  [[nodiscard]] CodeView::Samples code_samples() const;

  AnnotationOptions annotation_;
  std::function<const Profile&(const ProfileOptions&)> read_again_;
  FunctionTable table_;
  /// What `show` was given. The table shows it, unless there is `of_thread_`.
  const Profile* whole_ = nullptr;
  DetailReader details_;
  /// What that has read for the zoom and for the code; null while they need nothing.
  std::unique_ptr<Profile> of_thread_;
  std::unique_ptr<Profile> of_code_;
  std::optional<CodeView> code_;
  /// Those of the row that the code was opened from.
  RowLabels code_labels_;
  bool code_is_main_view_ = false;
  std::optional<ThreadChoice> threads_;
  std::optional<Pane> help_;
  /// The help's pane has these in place of the keys.
  bool shows_notes_ = false;
  std::vector<std::string> notes_;

  Question question_ = Question::none;
  std::string answer_;
  std::function<void()> work_;
  std::string message_;
  double share_left_ = 0;
};

}  // namespace reperf
