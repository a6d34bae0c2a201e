#pragma once

#include "cli/syntax/command.h"

namespace reperf {

// A reader has views that need few of its options. perf takes any option beside any view, and
// scripts rely on that, so one that a view cannot use gets a note and is no error.
//
// `names` are long names with spaces between. `view` ends the sentence "Ignoring --x: no use in".

/// Tells of those of these options that were typed.
void note_unused(const OptionNames& typed, std::string_view names, std::string_view view);

/// The same for a view of records, which uses only these and those that say how to read the file.
void note_unused_but(const OptionNames& typed, std::string_view names, std::string_view view);

/// The same for -D. `names` are the options that ask for it, or that it heeds.
void note_unused_by_dump(const OptionNames& typed, std::string_view names = "dump-raw-trace");

/// Tells of the options that lay out a table as text.
void note_unused_by_json(const OptionNames& typed);

}  // namespace reperf
