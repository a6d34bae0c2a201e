#include "output/terminal/browser_help.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

struct KeyAction {
  std::string_view keys;
  std::string_view action;
};

constexpr auto kMovingKeys = std::to_array<KeyAction>({
    {"Up, Down", "Move; so do k, j, PgUp, PgDn, Space, Home and End"},
    {"<, >", "Scroll sideways"},
});

constexpr auto kTableKeys = std::to_array<KeyAction>({
    {"Enter, Right", "Expand or collapse a row; so does +"},
    {"E, C", "Expand all heavy rows, or collapse them"},
    {"c", "Expand into callers, or into callees"},
    {"s", "Order by a function's own samples, or with its callees'"},
    {"/", "Search for a part of a name, or else by regular expression"},
    {"g", "Group by other sort keys; after a +, by further ones"},
    {"t", "Zoom into a thread"},
    {"d", "Zoom into this function's binary, or out again"},
    {"e, Tab", "Switch to the next event"},
    {"a", "Annotate this function"},
    {"n", "Show the notes on what these samples lack"},
    {"Left, Esc", "Go back; then undo the search and the zooms"},
    {"q", "Go back, or leave"},
});

constexpr auto kCodeKeys = std::to_array<KeyAction>({
    {"H", "Go to the hottest instruction"},
    {"Tab", "Go to the next hottest; with Shift, to the one before"},
    {"Enter, Right", "Follow a jump, a call or a return"},
    {"Left, Esc", "Go back to where that was; then to the table"},
    {"/, ?", "Search forwards or backwards, for text or a regular expression"},
    {"n, N", "Search on, or the other way"},
    {"s", "Show or hide the source"},
    {"l", "Show whole paths, or only the names of files"},
    {"o", "Show offsets, or addresses"},
    {"t", "Show percentages, samples or periods"},
    {"p", "Take percentages of this function, or of all"},
    {"b", "Take percentages of periods, or of samples"},
    {"q", "Close this view"},
});

void list_actions(Pane& pane, std::span<const KeyAction> actions, size_t width) {
  constexpr size_t kKeysWidth = 14;
  pane.columns = formatted("{:<{}}Action", "Key", kKeysWidth);
  pane.hints = {"Up, Down scroll", "q back"};
  pane.has_cursor = false;
  pane.lines.clear();
  for (const auto part : {std::span<const KeyAction>(kMovingKeys), actions}) {
    for (auto [keys, action] : part) {
      for (const std::string& line : wrapped(action, std::max(width, 2 * kKeysWidth) - kKeysWidth))
        pane.lines.push_back({formatted("{:<{}}{}", std::exchange(keys, ""), kKeysWidth, line)});
    }
  }
}

std::string_view last_sort_word(std::string_view typed) {
  return typed.substr(typed.find_last_of("+, ") + 1);
}

void keep_names_starting(std::vector<std::string_view>& names, std::string_view word) {
  std::erase_if(names, [&](std::string_view name) { return !name.starts_with(word); });
}

}  // namespace

void list_table_keys(Pane& pane, size_t width) {
  pane.title = "The keys of the table";
  list_actions(pane, kTableKeys, width);
}

void list_code_keys(Pane& pane, size_t width) {
  pane.title = "The keys of an annotation";
  list_actions(pane, kCodeKeys, width);
}

void list_notes(Pane& pane, const std::vector<std::string>& notes, size_t width) {
  pane.title = "Notes";
  pane.if_empty = "There are none.";
  pane.hints = {"Up, Down scroll", "q back"};
  pane.has_cursor = false;
  pane.lines.clear();
  for (const std::string& note : notes) {
    for (const std::string_view part : split(note, "\n")) {
      for (std::string& line : wrapped(part, width)) pane.lines.push_back({std::move(line)});
    }
  }
}

void list_sort_keys(Pane& pane, std::vector<std::string_view> names, std::string_view typed,
                    size_t width) {
  keep_names_starting(names, last_sort_word(typed));
  pane.title = "Name sort keys, with commas. Tab completes; Esc goes back.";
  pane.columns.clear();
  pane.if_empty = "No key starts like this.";
  pane.has_cursor = false;
  pane.lines.clear();
  for (std::string& line : wrapped(join(names, "  "), width))
    pane.lines.push_back({std::move(line)});
}

std::string complete_sort_key(std::vector<std::string_view> names, std::string_view typed) {
  const std::string_view word = last_sort_word(typed);
  keep_names_starting(names, word);
  std::string_view common = names.empty() ? word : names[0];
  for (const std::string_view name : names) {
    while (!name.starts_with(common)) common.remove_suffix(1);
  }
  return formatted("{}{}", typed, common.substr(word.size()));
}

}  // namespace reperf
