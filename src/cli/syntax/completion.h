#pragma once

#include <map>
#include <span>

#include "cli/syntax/command.h"

namespace reperf {

/// The scripts for bash, zsh and fish, by their paths below an installation's share/. `commands`
/// are those at the top of the command tree.
std::map<std::string, std::string> completion_scripts(std::span<const Subcommand> commands);

}  // namespace reperf
