#include "output/terminal/browser.h"

#include <algorithm>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "output/terminal/browser_help.h"
#include "output/text/characters.h"

namespace reperf {
namespace {

bool is_key_for_back(int key) {
  return key == kKeyEscape || key == kKeyLeft || key == kKeyBackspace;
}

}  // namespace

Browser::Browser(BrowserOptions options)
    : annotation_(std::move(options.annotation)),
      read_again_(std::move(options.read_again)),
      table_(std::move(options.table)),
      details_(table_.rows(), std::move(options.read_details)) {}

void Browser::show(const Profile& profile) {
  whole_ = &profile;
  if (!of_thread_) table_.show(profile);
  if (!has_details()) return;
  if (code_) code_->refresh(code_samples());
  if (threads_) threads_->list(profile, table_.rows().events().first);
}

void Browser::announce(const Error& error) {
  const std::string_view cause = error.what();
  const size_t capitals = cause.starts_with("reperf") ? 0 : 1;
  message_ = formatted("{}{}. {}", upper_case(cause.substr(0, capitals)), cause.substr(capitals),
                       error.fix());
}

CodeView::Samples Browser::code_samples() const {
  const Profile* profile = of_code_ ? of_code_.get() : &table_.rows().profile();
  return {profile, table_.rows().events(), [this, profile](LabelSetId labels) {
            return table_.rows().is_chosen(labels) && has_labels(*profile, labels, code_labels_);
          }};
}

bool Browser::open_code(const std::optional<std::string>& name, bool is_main_view) {
  const Profile& profile = table_.rows().profile();
  std::optional<Error> obstacle;
  code_labels_.clear();
  for (const Histogram& histogram :
       build_histograms(profile, {.keys = {{&kSymbolKey}}, .grouping = Grouping::none})) {
    for (const Row& row : histogram.rows) {
      if (name &&
          (row.place.is_synthetic() || profile.name({row.place.binary, row.place.symbol}) != *name))
        continue;
      table_.choose_event(histogram.events.first);
      try {
        code_.emplace(code_samples(), row.place, annotation_);
        code_is_main_view_ = is_main_view;
        return true;
      } catch (const Error& error) {
        if (!obstacle) obstacle = error;
      }
    }
  }
  if (obstacle) throw Error(*obstacle);
  return false;
}

void Browser::close_code() {
  code_.reset();
  of_code_.reset();
  code_is_main_view_ = false;
}

void Browser::ask(Question question, std::string start) {
  question_ = question;
  answer_ = std::move(start);
  if (question == Question::sort_keys) help_.emplace();
}

void Browser::edit_answer(int key) {
  constexpr size_t kLongestAnswer = 1000;
  constexpr int kControlU = 'U' - '@';
  if (key == kKeyEscape || key == kControlU) answer_.clear();
  if (key == kKeyBackspace && !answer_.empty())
    answer_.resize(cut_to_bytes(answer_, answer_.size() - 1).size());
  if (key >= ' ' && key <= 0xff && answer_.size() < kLongestAnswer)
    answer_ += static_cast<char>(key);
  if (key == '\t' && question_ == Question::sort_keys)
    answer_ = complete_sort_key(table_.rows().key_names(), answer_);
  if (key > 0xff && help_) help_->move(key);
  if (question_ == Question::filter) table_.search(answer_);
  if (key != kKeyEnter && key != kKeyEscape) return;
  help_.reset();
  const Question question = std::exchange(question_, Question::none);
  if (key == kKeyEnter) take_answer(question);
}

void Browser::take_answer(Question question) {
  if (question == Question::sort_keys && !answer_.empty()) {
    defer("Grouping the samples...",
          [this, keys = table_.rows().keys_named(answer_)] { regroup(keys); });
  } else if (code_) {
    code_->search(answer_, question == Question::search_backwards);
  }
}

void Browser::defer(std::string message, std::function<void()> work) {
  message_ = std::move(message);
  work_ = std::move(work);
}

void Browser::finish_work() try {
  message_.clear();
  std::exchange(work_, {})();
} catch (const Error& error) {
  announce(error);
}

void Browser::regroup(const SortKeys& keys) {
  const TableRows& rows = table_.rows();
  const auto zoomed = of_thread_ ? rows.thread : std::nullopt;
  if (zoomed) zoom_into(std::nullopt);
  if (!rows.can_group_by(keys)) whole_ = &read_again_(rows.profile_options(keys));
  table_.regroup(keys, *whole_);
  if (zoomed) zoom_into(zoomed);
}

void Browser::list_threads() {
  const EventIndex event = table_.rows().events().first;
  if (has_details()) return threads_.emplace().list(table_.rows().profile(), event);
  defer("Reading the threads...", [this, event] {
    const Profile profile = details_.threads();
    threads_.emplace().list(profile, event);
  });
}

void Browser::zoom_into(const std::optional<ThreadList::Thread>& thread) {
  if (thread && !has_details()) {
    auto profile = std::make_unique<Profile>(details_.of_thread(thread->tid));
    table_.show(*profile);
    of_thread_ = std::move(profile);
  }
  table_.choose_thread(thread);
  follow_zoom();
}

void Browser::follow_zoom() {
  if (!of_thread_ || table_.rows().thread) return;
  table_.show(*whole_);
  of_thread_.reset();
}

void Browser::open_code_at_cursor() {
  Place function;
  std::tie(function, code_labels_) = table_.function_at_cursor();
  of_code_.reset();
  if (has_details() || of_thread_ || !function.named() || function.is_synthetic()) {
    code_.emplace(code_samples(), function, annotation_);
    return;
  }
  defer("Reading the samples of its instructions...", [this, function] {
    of_code_ = std::make_unique<Profile>(details_.code_around(function));
    code_.emplace(code_samples(), function, annotation_);
  });
}

bool Browser::press_on_table(int key) {
  if (key == 'q') return false;
  if (key == '?' || key == 'n') {
    help_.emplace();
    shows_notes_ = key == 'n';
  } else if (key == '/') {
    ask(Question::filter, table_.rows().pattern);
  } else if (key == 'g') {
    ask(Question::sort_keys);
  } else if (table_.rows().options.store && (key == 't' || key == 'a')) {
    throw Error("a store has neither threads nor instructions",
                "Press g to group by comm, host or another label.");
  } else if (key == 't') {
    list_threads();
  } else if (key == 'a') {
    open_code_at_cursor();
  } else if (is_key_for_back(key)) {
    table_.undo();
    follow_zoom();
  } else {
    table_.press(key);
  }
  return true;
}

bool Browser::press_on_code(int key) {
  if (key == 'q' && code_is_main_view_) return false;
  if (key == '/' || key == '?') {
    ask(key == '/' ? Question::search_forwards : Question::search_backwards);
  } else if (key != 'q' && !is_key_for_back(key)) {
    code_->press(key);
  } else if (key == 'q' || !code_->go_back()) {
    close_code();
  }
  return true;
}

void Browser::press_on_threads(int key) {
  const bool chooses = key == kKeyEnter || key == kKeyRight;
  threads_->pane.move(key);
  if (chooses && has_details()) zoom_into(threads_->chosen());
  if (chooses && !has_details())
    defer("Reading its samples...", [this, thread = threads_->chosen()] { zoom_into(thread); });
  if (chooses || key == 'q' || is_key_for_back(key)) threads_.reset();
}

bool Browser::press(int key) try {
  message_.clear();
  if (question_ != Question::none) {
    edit_answer(key);
  } else if (help_) {
    if (!help_->move(key)) help_.reset();
    shows_notes_ = shows_notes_ && help_;
  } else if (key == 'h' || key == kKeyHelp) {
    help_.emplace();
  } else if (threads_) {
    press_on_threads(key);
  } else {
    return code_ ? press_on_code(key) : press_on_table(key);
  }
  return true;
} catch (const Error& error) {
  announce(error);
  return true;
}

Pane& Browser::top_pane(size_t width) {
  if (help_) {
    question_ == Question::sort_keys
        ? list_sort_keys(*help_, table_.rows().key_names(), answer_, width)
    : shows_notes_ ? list_notes(*help_, notes_, width)
    : code_        ? list_code_keys(*help_, width)
                   : list_table_keys(*help_, width);
    return *help_;
  }
  if (threads_) return threads_->pane;
  if (!code_) return table_.pane(width);
  code_->pane().hints.back() = code_is_main_view_ ? "q quit" : "q table";
  return code_->pane();
}

std::vector<std::string> Browser::footer(const Pane& pane, size_t width) const {
  if (question_ == Question::none && message_.empty() && share_left_ > 0)
    return {formatted("Still reading. This is {}% of the recording.",
                      static_cast<int>(100 * (1 - share_left_)))};
  if (question_ == Question::none)
    return message_.empty() ? std::vector{pane.footer(width)} : wrapped(message_, width);
  const char* label = question_ == Question::sort_keys          ? "Group by"
                      : question_ == Question::search_backwards ? "Search backwards"
                                                                : "Search";
  return wrapped(formatted("{}: {}_", label, printable(answer_)), width);
}

std::vector<ScreenLine> Browser::render(size_t width, size_t height) {
  constexpr size_t kLeastPaneHeight = 3;
  Pane& pane = top_pane(width);
  std::vector<std::string> bottom = footer(pane, width);
  height = std::max(height, kLeastPaneHeight + 1);
  bottom.resize(std::min(bottom.size(), height - kLeastPaneHeight));
  std::vector<ScreenLine> screen = pane.render(width, height - bottom.size());
  for (std::string& line : bottom) screen.push_back({std::move(line), ScreenLine::Look::heading});
  return screen;
}

std::string Browser::plain_text(size_t most_rows) {
  return code_ ? code_->plain_text(most_rows) : table_.plain_text(most_rows);
}

}  // namespace reperf
