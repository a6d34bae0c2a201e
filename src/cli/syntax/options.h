#pragma once

#include <chrono>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "base/strings/cpu_list.h"
#include "base/types.h"

namespace reperf {

using Arguments = std::vector<std::string>;

enum class Takes : u8 {
  nothing,
  value,
  /// A value only if it is attached: --name=VALUE or -xVALUE.
  attached_value,
  /// A value, attached or as the next word, unless that word is an option.
  value_if_any,
  /// A value, attached or as the next word, if that word is a list of ids.
  ids_if_any,
};

/// One row of a command's option table, which drives both parsing and help.
struct Option {
  /// "x,name", "name" or "x".
  std::string_view names;
  Takes takes;
  std::string_view value_name;
  std::string help;
  /// Gets the value, or an empty one. It throws Error for a bad value.
  std::function<void(std::string_view)> apply;
  /// What --no-NAME does, if that is allowed.
  std::function<void()> negate;
  /// Takes the place of `apply` for a default from a configuration file, if `apply` also notes that
  /// the user typed the option.
  std::function<void(std::string_view)> preset;

  /// Its long name, or its letter if it has none.
  [[nodiscard]] std::string_view key() const;
};

using OptionTable = std::vector<Option>;

/// An option's names.
struct Spelling {
  char letter = '\0';
  std::string_view name;

  explicit Spelling(std::string_view names);

  /// As in "-x, --name".
  [[nodiscard]] std::string shown() const;
};

/// A switch that --no-NAME turns off again.
template <class Bool>
Option flag(std::string_view names, std::string_view help, Bool& target, bool when_given = true) {
  return {names,
          Takes::nothing,
          "",
          std::string(help),
          [&target, when_given](std::string_view) { target = when_given; },
          [&target, when_given] { target = !when_given; }};
}

inline Option valued(std::string_view names, std::string_view value_name, std::string_view help,
                     std::function<void(std::string_view)> apply) {
  return {names, Takes::value, value_name, std::string(help), std::move(apply)};
}

template <class Text>
Option text_option(std::string_view names, std::string_view value_name, std::string_view help,
                   Text& target) {
  return valued(names, value_name, help,
                [&target](std::string_view value) { target = std::string(value); });
}

/// An option of perf's that asks for what reperf does anyway.
inline Option without_effect(std::string_view names, std::string_view help) {
  return {names, Takes::nothing, "", std::string(help), [](std::string_view) {}};
}

// These parse an option's value, and throw Error for a bad one.
u64 parse_whole_number(std::string_view text, u64 least, u64 most);
double parse_percent(std::string_view text);
/// Process or thread ids, separated by commas.
std::vector<i32> parse_ids(std::string_view text);
/// A number of seconds.
std::chrono::milliseconds parse_interval(std::string_view text);
/// What separates columns in place of spaces.
std::string parse_separator(std::string_view text);

template <class Number>
Option number_option(std::string_view names, std::string_view value_name, std::string_view help,
                     Number& target, u64 least = 0, u64 most = std::numeric_limits<i32>::max()) {
  return valued(names, value_name, help, [&target, least, most](std::string_view value) {
    target = static_cast<Number>(parse_whole_number(value, least, most));
  });
}

template <class Id>
Option ids_option(std::string_view names, std::string_view value_name, std::string_view help,
                  std::vector<Id>& target) {
  return valued(names, value_name, help, [&target](std::string_view value) {
    for (const i32 id : parse_ids(value)) target.push_back(Id{id});
  });
}

template <class Percent>
Option percent_option(std::string_view names, std::string_view help, Percent& target) {
  return valued(names, "PERCENT", help,
                [&target](std::string_view value) { target = parse_percent(value); });
}

template <class Cpus>
Option cpus_option(std::string_view names, std::string_view help, Cpus& target) {
  return valued(names, "CPUS", help,
                [&target](std::string_view list) { target = parse_cpu_list(list); });
}

/// Each use adds its value to the list.
Option repeated_option(std::string_view names, std::string_view value_name, std::string_view help,
                       std::vector<std::string>& values);

/// -t, for a table.
Option separator_option(std::optional<std::string>& separator);

OptionTable operator+(OptionTable first, OptionTable second);

/// The option with this key, or null.
const Option* find_option(const OptionTable& table, std::string_view key);
/// The same for a table that is known to have it, so that a command can adapt a shared option.
Option& option_named(OptionTable& table, std::string_view key);

/// The table without the options that have these long names, separated by spaces.
OptionTable without(OptionTable table, std::string_view names);

/// The table with these short names taken off their options.
OptionTable without_letters(OptionTable table, std::string_view letters);

/// The same table, but `used` is set when any of its options is given.
OptionTable noting_use(OptionTable table, bool& used);

}  // namespace reperf
