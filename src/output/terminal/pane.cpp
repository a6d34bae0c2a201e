#include "output/terminal/pane.h"

#include <algorithm>

#include "base/strings/text.h"
#include "output/report/table_fields.h"
#include "output/text/characters.h"

namespace reperf {

ScreenLine::Look look_for(double share) {
  using enum ScreenLine::Look;
  return share >= kHotShare ? hot : share >= kWarmShare ? warm : plain;
}

std::vector<std::string> wrapped(std::string_view text, size_t width) {
  std::vector<std::string> lines;
  for (std::string_view rest : split(text, "\n")) {
    while (!(rest = trim(rest)).empty()) {
      size_t end = bytes_of_characters(rest, std::max<size_t>(1, width));
      if (end < rest.size()) end = std::min(end, rest.rfind(' ', end));
      lines.emplace_back(rest.substr(0, end));
      rest.remove_prefix(end);
    }
  }
  return lines;
}

size_t Pane::last_position() const {
  return lines.size() - std::min(lines.size(), has_cursor ? 1 : page_);
}

bool Pane::move(int key) {
  constexpr size_t kSideStep = 8;
  switch (key) {
    case kKeyUp:
    case 'k': cursor -= std::min<size_t>(cursor, 1); break;
    case kKeyDown:
    case 'j': ++cursor; break;
    case kKeyPageUp: cursor -= std::min(cursor, page_); break;
    case kKeyPageDown:
    case ' ': cursor += page_; break;
    case kKeyHome: cursor = left_ = 0; break;
    case kKeyEnd: cursor = lines.size(); break;
    case '<': left_ -= std::min(left_, kSideStep); break;
    case '>': left_ += kSideStep; break;
    default: return false;
  }
  cursor = std::min(cursor, last_position());
  return true;
}

std::vector<ScreenLine> Pane::render(size_t width, size_t height) {
  constexpr size_t kLeastPage = 4;
  std::vector<ScreenLine> screen;
  for (std::string& part : wrapped(title, width)) {
    if (screen.empty() || (screen.size() < 3 && screen.size() + 2 + kLeastPage <= height))
      screen.push_back({std::move(part), ScreenLine::Look::heading});
  }
  const size_t first_scrolled = screen.size();
  screen.push_back({columns, ScreenLine::Look::faint});
  page_ = std::max(height, screen.size() + 1) - screen.size();
  cursor = std::min(cursor, last_position());
  if (!has_cursor || cursor + 1 == top_) {
    top_ = cursor;
  } else if (cursor == top_ + page_) {
    ++top_;
  } else if (cursor < top_ || cursor > top_ + page_) {
    top_ = cursor - std::min(cursor, page_ / 2);
  }
  top_ = std::min(top_, lines.size() - std::min(lines.size(), page_));

  size_t longest = columns.size();
  for (size_t index = top_; index < std::min(lines.size(), top_ + page_); ++index) {
    screen.push_back(lines[index]);
    longest = std::max(longest, lines[index].text.size());
    if (index == cursor && has_cursor) screen.back().look = ScreenLine::Look::chosen;
  }
  left_ = std::min(left_, longest - std::min(longest, width));
  for (ScreenLine& line : std::span(screen).subspan(first_scrolled))
    line.text.erase(0, bytes_of_characters(line.text, left_));
  for (std::string& part : wrapped(lines.empty() ? if_empty : "", width))
    screen.push_back({std::move(part)});
  screen.resize(height);
  return screen;
}

std::string Pane::footer(size_t width) const {
  std::vector<std::string> kept = hints;
  while (kept.size() > 2 && join(kept, "  ").size() > width) kept.erase(kept.end() - 2);
  return join(kept, "  ");
}

}  // namespace reperf
