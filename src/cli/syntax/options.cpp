#include "cli/syntax/options.h"

#include <algorithm>
#include <cassert>
#include <cmath>
#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
Spelling::Spelling(std::string_view names) : name(names) {
  if (names.size() == 1 || names[1] == ',') {
    letter = names[0];
    name = names.substr(std::min<size_t>(2, names.size()));
  }
}

std::string Spelling::shown() const {
  if (name.empty()) return formatted("-{}", letter);
  return letter == '\0' ? formatted("--{}", name) : formatted("-{}, --{}", letter, name);
}

std::string_view Option::key() const {
  const std::string_view name = Spelling(names).name;
  return name.empty() ? names : name;
}

u64 parse_whole_number(std::string_view text, u64 least, u64 most) {
  const auto number = parse_number(text);
  if (number && *number >= least && *number <= most) return *number;
  throw Error(formatted("'{}' is not a whole number from {} to {}", printable(text), least, most));
}

double parse_percent(std::string_view text) {
  const auto percent = parse_real(text.ends_with('%') ? text.substr(0, text.size() - 1) : text);
  if (percent && *percent >= 0 && *percent <= 100) return *percent;
  throw Error(formatted("'{}' is not a percentage from 0 to 100", printable(text)),
              "Write it with a point, as in 0.5.");
}

std::vector<i32> parse_ids(std::string_view text) {
  std::vector<i32> ids;
  for (const std::string_view word : split(text, ", \t\r\n")) {
    ids.push_back(static_cast<i32>(parse_whole_number(word, 0, std::numeric_limits<i32>::max())));
  }
  if (ids.empty())
    throw Error("the list of ids is empty", "Give numbers separated by commas, as in 1234,1240.");
  return ids;
}

std::chrono::milliseconds parse_interval(std::string_view text) {
  const double seconds = parse_real(text).value_or(0);
  if (seconds >= 0.01 && seconds <= 1e6)
    return std::chrono::milliseconds(std::lround(1000 * seconds));
  throw Error(formatted("'{}' is not a number of seconds from 0.01 to 1000000", printable(text)),
              "Write it with a point, as in 0.5.");
}

std::string parse_separator(std::string_view text) {
  if (text.empty() || text == ".")
    throw Error(formatted("'{}' cannot separate columns, since figures contain it", text),
                "Try -t, instead.");
  return std::string(text);
}

Option repeated_option(std::string_view names, std::string_view value_name, std::string_view help,
                       std::vector<std::string>& values) {
  return valued(names, value_name, help,
                [&values](std::string_view value) { values.emplace_back(value); });
}

Option separator_option(std::optional<std::string>& separator) {
  return valued("t,field-separator", "TEXT", "Separate columns by TEXT",
                [&separator](std::string_view text) { separator = parse_separator(text); });
}

OptionTable operator+(OptionTable first, OptionTable second) {
  first.insert(first.end(), std::move_iterator(second.begin()), std::move_iterator(second.end()));
  return first;
}

const Option* find_option(const OptionTable& table, std::string_view key) {
  const auto found = std::ranges::find(table, key, &Option::key);
  return found != table.end() ? &*found : nullptr;
}

Option& option_named(OptionTable& table, std::string_view key) {
  const Option* found = find_option(table, key);
  assert(found != nullptr);
  return table[found - table.data()];
}

OptionTable without(OptionTable table, std::string_view names) {
  std::erase_if(
      table, [&](const Option& option) { return is_one_of(Spelling(option.names).name, names); });
  return table;
}

OptionTable without_letters(OptionTable table, std::string_view letters) {
  for (Option& option : table) {
    const Spelling spelling(option.names);
    if (letters.find(spelling.letter) != std::string_view::npos) option.names = spelling.name;
  }
  return table;
}

OptionTable noting_use(OptionTable table, bool& used) {
  for (Option& option : table) {
    if (!option.preset) option.preset = option.apply;
    option.apply = [&used, apply = std::move(option.apply)](std::string_view value) {
      used = true;
      apply(value);
    };
  }
  return table;
}

}  // namespace reperf
