#pragma once

#include "cli/config/settings.h"
#include "cli/syntax/command.h"

namespace reperf {

/// What the user has asked of all commands: in the configuration files, and by the options that
/// stand before a command's name.
struct Preferences {
  Settings settings;
  /// --paginate or --no-pager.
  std::optional<bool> paginate;

  /// The shell command that pages this command's output; empty for none.
  [[nodiscard]] std::string pager_for(std::string_view name, bool is_help) const;
};

/// Gives a command's options the defaults that the settings ask for, which must happen before its
/// words are parsed. `find_typed` is called only if a setting concerns the command. A note tells of
/// each such setting that cannot be heeded.
void apply_settings(const Settings& settings, std::string_view name, const Command& command,
                    const std::function<OptionNames()>& find_typed);

/// Why a setting has no effect; empty if it has one. `make` builds a command of the top level.
std::string why_not_heeded(const Setting& setting,
                           const std::function<Command(std::string_view)>& make);

}  // namespace reperf
