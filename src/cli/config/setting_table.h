#pragma once

#include <span>
#include <string_view>

namespace reperf {

/// One way in which a setting becomes the default of an option.
struct SettingRule {
  std::string_view setting;
  /// The commands' full names, with commas between. A leading * stands for any words before.
  std::string_view commands;
  /// The value that the rule is for: "true" and "false" in any spelling, or "*" for all.
  std::string_view value;
  /// As on a command line, but without the dashes, and with {} for the setting's value. It is empty
  /// where the value asks for what the command does anyway.
  std::string_view option;
  /// The rule applies only if none of the first options was typed, and one of the second, if any.
  /// Both have long names, or the letter of an option without one, with spaces between.
  std::string_view unless;
  std::string_view only_with;
  /// The option chooses the view, so it must count as typed.
  bool as_typed = false;
};

/// In the order in which they are applied.
std::span<const SettingRule> setting_rules();

}  // namespace reperf
