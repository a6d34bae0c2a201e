#pragma once

#include "cli/syntax/command.h"

namespace reperf {

// A reader has views that need few of its options. perf takes any option beside any view, and
// scripts rely on that, so one that a view cannot use gets a note and is no error.
//
// `names` are long names with spaces between. `view` ends the sentence "Ignoring --x: no use in".

/// Prints a note if any of these options was typed.
void note_unused(const OptionNames& typed, std::string_view names, std::string_view view);

/// The reverse: the view uses only these, and the options that say how to read the file.
void note_unused_but(const OptionNames& typed, std::string_view names, std::string_view view);

/// `note_unused_but` for -D.
void note_unused_by_dump(const OptionNames& typed, std::string_view names = "dump-raw-trace");

/// `note_unused` for JSON, which has no use for the layout of a table.
void note_unused_by_json(const OptionNames& typed);

}  // namespace reperf
