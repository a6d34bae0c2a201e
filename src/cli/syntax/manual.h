#pragma once

#include <map>
#include <span>
#include "cli/syntax/options.h"

namespace reperf {

// Help, manual pages and completion all come from the commands' option tables.

struct ManualEntry {
  /// As in "kvm stat live".
  std::string name;
  std::string_view purpose;
  CommandSyntax syntax;
};

std::string help_text(const CommandSyntax& syntax);

/// The manual pages and the completion scripts, by their paths below an installation's share/.
std::map<std::string, std::string> manual_files(std::span<const ManualEntry> entries,
                                                std::string_view version);

/// The options of perf's that each command refuses, as a Markdown table.
std::string lacking_options_table(std::span<const ManualEntry> entries);

}  // namespace reperf
