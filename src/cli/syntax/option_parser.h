#pragma once

#include "cli/syntax/command.h"

namespace reperf {

struct ParsedOptions {
  /// The words from the first that is no option.
  Arguments rest;
  /// Whether "--" stood before them.
  bool after_dashes = false;
  /// Parsing stops at --help.
  bool wants_help = false;
};

/// Applies the command's options, up to the first other word. `name` is for messages. getopt_long
/// keeps global state, so only one thread may call this.
ParsedOptions parse_options(std::string_view name, const Command& command, const Arguments& words);

}  // namespace reperf
