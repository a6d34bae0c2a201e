#pragma once

#include <map>
#include <span>

#include "cli/syntax/command.h"

namespace reperf {

// Help and manual pages, made from the command tree. `commands` are those at its
// top.

struct ManualEntry {
  /// As in "kvm stat live".
  std::string name;
  std::string_view summary;
  Command command;
};

/// Builds every listed command of the tree, level by level.
std::vector<ManualEntry> manual_entries(std::span<const Subcommand> commands);

/// The names of the subcommands that have a summary.
std::vector<std::string> listed_names(std::span<const Subcommand> subcommands);

/// What `reperf --help` prints.
std::string overview_text(std::span<const Subcommand> commands);

/// What `reperf NAME --help` prints.
std::string help_text(std::string_view name, const Command& command);

/// The manual pages, by their paths below an installation's share/.
std::map<std::string, std::string> manual_pages(std::span<const Subcommand> commands,
                                                std::string_view version);

/// The options of perf's that each command refuses, as a Markdown table.
std::string lacking_options_table(std::span<const Subcommand> commands);

}  // namespace reperf
