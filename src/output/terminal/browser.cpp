#include "output/terminal/browser.h"

#include <algorithm>
#include "base/formatted.h"
#include "base/text.h"

namespace reperf {
namespace {

using Look = ScreenLine::Look;

constexpr auto kBrowserHelp = std::to_array<std::string_view>({
    "Up, Down, PgUp, PgDn, Home, End   Move; so do k and j",
    "Enter, Right, +                   Expand or collapse a function",
    "c                                 Expand into callers, or into callees",
    "s                                 Order by a function's own samples, or with its callees'",
    "/                                 Search for functions",
    "t                                 Zoom into a thread",
    "d                                 Zoom into this function's binary, or out again",
    "e, Tab                            Switch to the next event",
    "a                                 Annotate this function",
    "Left, Esc                         Go back; then undo the search and the zooms",
    "q                                 Go back, or leave",
});

/// No one scrolls further, and a search looks at all.
constexpr size_t kMostBrowserRows = 5000;

Look look_for(double percent) {
  return percent >= 5 ? Look::hot : percent >= 0.5 ? Look::warm : Look::plain;
}

}  // namespace

void Browser::show(const NamedProfile& profile) {
  profile_ = &profile;
  has_chains_ = profile.frames.size() > profile.stacks.size();
  rebuild();
}

StackChoice Browser::choice() const {
  StackChoice chosen{event_.value_or(profile_->main_event())};
  if (thread_)
    chosen.thread =
        static_cast<u32>(std::find(profile_->threads.begin(), profile_->threads.end(), *thread_) -
                         profile_->threads.begin());
  return chosen;
}

std::string Browser::key_of(u32 function) const {
  const NamedProfile::Function& named = profile_->functions[function];
  return formatted("{}\t{}\n", profile_->modules[named.module].path, named.name);
}

double Browser::share(const Weight& weight) const {
  const u64 total = profile_->events[event_.value_or(profile_->main_event())].total.period;
  return 100.0 * static_cast<double>(weight.period) / static_cast<double>(std::max<u64>(1, total));
}

void Browser::add_line(std::string text, Look look, u32 subject, std::string path) {
  ScreenLine shown{std::move(text), look};
  lines_.push_back({std::move(shown), subject, std::move(path)});
}

void Browser::rebuild() {
  lines_.clear();
  if (view_ == View::annotation) list_annotation();
  if (view_ == View::threads) list_threads();
  for (const std::string_view line : kBrowserHelp) {
    if (view_ == View::help) add_line(formatted("  {}", line));
  }
  if (view_ == View::functions) {
    list_functions();
    const auto same = std::find_if(lines_.begin(), lines_.end(),
                                   [&](const Line& line) { return line.path == cursor_path_; });
    cursor_ = same != lines_.end() ? same - lines_.begin() : 0;
  }
  cursor_ = std::min(cursor_, std::max<size_t>(1, lines_.size()) - 1);
}

void Browser::list_functions() {
  const std::string wanted = lower_case(search_);
  const StackChoice chosen = choice();
  size_t count = 0;
  for (const FunctionRow& row : function_rows(*profile_, chosen, by_total_)) {
    const NamedProfile::Function& function = profile_->functions[row.function];
    const NamedProfile::Module& module = profile_->modules[function.module];
    if ((module_ && module.path != *module_) ||
        (!wanted.empty() && lower_case(function.name).find(wanted) == std::string::npos))
      continue;
    if (++count > kMostBrowserRows) break;
    const std::string path = key_of(row.function);
    const bool open = expanded_.contains(path);
    const std::string total =
        has_chains_ ? formatted("{} {:7.2f}%", open ? '-' : '+', share(row.total)) : "";
    add_line(formatted("{}  {:7.2f}% {:>9}  {:<24} [{}] {}", total, share(row.self),
                       row.self.samples, module.name, mode_mark(module.mode), function.name),
             look_for(share(by_total_ ? row.total : row.self)), row.function, path);
    if (open) list_relatives(first_relative(*profile_, chosen, row.function, direction_), path, 1);
  }
}

void Browser::list_relatives(const Relative& from, const std::string& path, size_t depth) {
  for (const Relative& relative : next_relatives(*profile_, from, direction_)) {
    const std::string own = path + key_of(relative.function);
    const bool open = expanded_.contains(own);
    add_line(formatted("{:{}}{} {:.2f}% {} {}", "", 2 + 2 * depth, open ? '-' : '+',
                       share(relative.weight), direction_ == Relatives::callers ? "from" : "to",
                       profile_->functions[relative.function].name),
             Look::plain, relative.function, own);
    if (open) list_relatives(relative, own, depth + 1);
  }
}

void Browser::list_threads() {
  std::vector<std::pair<Weight, u32>> threads(profile_->threads.size());
  const u32 event = choice().event;
  for (const NamedProfile::Stack& stack : profile_->stacks) {
    threads[stack.thread].second = stack.thread;
    if (stack.event == event) threads[stack.thread].first += stack.weight;
  }
  std::stable_sort(threads.begin(), threads.end(),
                   [](const auto& a, const auto& b) { return a.first.period > b.first.period; });
  for (const auto& [weight, index] : threads) {
    const NamedProfile::Thread& thread = profile_->threads[index];
    if (weight.samples > 0)
      add_line(formatted("  {:7.2f}% {:>9} {:>8}  {}", share(weight), weight.samples,
                         raw(thread.tid), thread.name),
               Look::plain, index);
  }
}

void Browser::list_annotation() {
  try {
    u32 function = 0;
    while (function < profile_->functions.size() && key_of(function) != annotated_) ++function;
    if (function == profile_->functions.size()) throw Error("it has no samples any more");
    const Annotation annotation = annotator_(*profile_, choice().event, function);
    annotation_title_ = annotation_title(annotation);
    double hottest = 0;
    const bool at_start = cursor_ == 0;
    for (AnnotationLine& line : annotation_lines(annotation, AnnotationFigure::percent, true)) {
      if (at_start && line.share > hottest)
        std::tie(hottest, cursor_) = std::pair(line.share, lines_.size());
      add_line(std::move(line.text), line.is_source ? Look::faint : look_for(line.share));
    }
  } catch (const Error& error) {
    message_ = formatted("Cannot annotate: {}. {}", error.what(), error.fix());
    view_ = View::functions;
  }
}

void Browser::open(View view) {
  view_ = view;
  cursor_ = top_ = 0;
}

bool Browser::move(int key) {
  const size_t last = std::max<size_t>(1, lines_.size()) - 1;
  switch (key) {
    case kKeyUp:
    case 'k': cursor_ -= std::min<size_t>(cursor_, 1); break;
    case kKeyDown:
    case 'j': cursor_ = std::min(last, cursor_ + 1); break;
    case kKeyPageUp: cursor_ -= std::min(cursor_, page_); break;
    case kKeyPageDown:
    case ' ': cursor_ = std::min(last, cursor_ + page_); break;
    case kKeyHome: cursor_ = 0; break;
    case kKeyEnd: cursor_ = last; break;
    default: return false;
  }
  if (view_ == View::functions && !lines_.empty()) cursor_path_ = lines_[cursor_].path;
  return true;
}

void Browser::edit_search(int key) {
  if (key == kKeyEscape) search_.clear();
  if (key == kKeyBackspace && !search_.empty()) search_.pop_back();
  if (key >= ' ' && key <= 0xff) search_ += static_cast<char>(key);
  searching_ = key != kKeyEnter && key != kKeyEscape;
  cursor_path_.clear();
}

void Browser::go_back() {
  if (view_ != View::functions) {
    open(View::functions);
  } else if (!search_.empty()) {
    search_.clear();
  } else if (module_) {
    module_.reset();
  } else {
    thread_.reset();
  }
}

void Browser::press_on_functions(int key) {
  if (key == '/') searching_ = true;
  if (key == 's') by_total_ = !by_total_;
  if (key == 't') return open(View::threads);
  if (key == 'c')
    direction_ = direction_ == Relatives::callers ? Relatives::callees : Relatives::callers;
  for (size_t tried = 0; (key == 'e' || key == '\t') && tried < profile_->events.size(); ++tried) {
    event_ = (choice().event + 1) % profile_->events.size();
    if (profile_->events[*event_].total.samples > 0) break;
  }
  if (lines_.empty() ||
      !is_one_of(
          std::string(1, static_cast<char>(key == kKeyEnter || key == kKeyRight ? '+' : key)),
          "+ d a"))
    return;
  const Line& line = lines_[cursor_];
  cursor_path_ = line.path;
  if (key == 'd') {
    module_ = module_
                  ? std::nullopt
                  : std::optional(profile_->modules[profile_->functions[line.subject].module].path);
  } else if (key == 'a') {
    annotated_ = key_of(line.subject);
    open(View::annotation);
  } else if (expanded_.erase(line.path) == 0) {
    expanded_.insert(line.path);
  }
}

bool Browser::press(int key) {
  message_.clear();
  if (searching_) {
    edit_search(key);
  } else if (move(key)) {
    return true;
  } else if (key == 'q' && view_ == View::functions) {
    return false;
  } else if (key == 'q' || key == kKeyEscape || key == kKeyLeft) {
    go_back();
  } else if (key == '?' || key == 'h') {
    open(View::help);
  } else if (view_ == View::functions) {
    press_on_functions(key);
  } else if (view_ == View::threads && (key == kKeyEnter || key == kKeyRight) && !lines_.empty()) {
    thread_ = profile_->threads[lines_[cursor_].subject];
    open(View::functions);
  }
  rebuild();
  return true;
}

std::string Browser::title() const {
  if (view_ == View::annotation) return annotation_title_;
  const NamedProfile::Event& event = profile_->events[choice().event];
  std::string text = formatted("{} of '{}', {} lost", counted(event.total.samples, "sample"),
                               event.name, profile_->lost);
  if (thread_) text += formatted(", thread {} ({})", thread_->name, raw(thread_->tid));
  if (module_) text += formatted(", in {}", base_name(*module_));
  if (!search_.empty()) text += formatted(", matching '{}'", printable(search_));
  return text;
}

std::string Browser::columns() const {
  switch (view_) {
    case View::threads: return "     Share   Samples      Tid  Thread";
    case View::annotation: return " Percent :  Address    Instruction";
    case View::help: return "  Key                               Action";
    case View::functions: break;
  }
  return formatted("{}      Self   Samples  {:<24} Symbol", has_chains_ ? "     Total" : "",
                   "Shared Object");
}

std::vector<ScreenLine> Browser::render(size_t height) {
  page_ = std::max<size_t>(4, height) - 3;
  if (cursor_ < top_ || cursor_ >= top_ + page_) {
    const bool stepped = cursor_ + 1 == top_ || cursor_ == top_ + page_;
    top_ = stepped ? top_ + (cursor_ < top_ ? -1 : 1) : cursor_ - std::min(cursor_, page_ / 2);
  }
  std::vector<ScreenLine> screen{{title(), Look::heading}, {columns(), Look::faint}};
  for (size_t index = top_; index < std::min(lines_.size(), top_ + page_); ++index) {
    screen.push_back(lines_[index].shown);
    if (index == cursor_ && view_ != View::help) screen.back().look = Look::chosen;
  }
  screen.resize(page_ + 3);
  if (lines_.empty()) screen[2].text = "  There are no samples to show.";
  const std::string hint = formatted("? keys   Enter {}   / search   a annotate   q quit",
                                     direction_ == Relatives::callers ? "callers" : "callees");
  screen.back() = {message_.empty() ? hint : message_, Look::heading};
  if (searching_) screen.back().text = formatted("Search: {}_", printable(search_));
  return screen;
}

std::string Browser::plain_table(size_t most_rows) const {
  std::string text = formatted("{}\n{}\n", title(), columns());
  for (const Line& line : std::span(lines_).first(std::min(lines_.size(), most_rows)))
    text += ' ' + line.shown.text.substr(1) + '\n';
  return text;
}

}  // namespace reperf
