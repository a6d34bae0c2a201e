#pragma once

#include <string>
#include <string_view>
#include <vector>

// The syntax of perf's configuration files:
//
//   [section]            or [section "subsection"]
//       name = value     # a comment; so is what follows a semicolon
//
// A value may be quoted in parts, has the escapes \" \\ \n \t and \b, and goes on after a backslash
// at the end of a line. Case matters only in subsections and values.

namespace reperf {

struct ConfigEntry {
  /// As in "report.children".
  std::string name;
  std::string value;
  size_t line = 0;
  /// Where the value stands in the text, without the blanks and the comment around it.
  size_t value_start = 0;
  size_t value_end = 0;
};

struct ConfigText {
  std::vector<ConfigEntry> entries;
  /// The lines that could not be read. The others count all the same.
  std::vector<size_t> bad_lines;
};

ConfigText parse_config(std::string_view text);

/// A setting's name as `parse_config` gives it. Throws Error if no file could hold it.
std::string canonical_setting_name(std::string_view name);

/// The text with one setting changed or added, and all else as it was. `name` is canonical.
std::string with_setting(std::string text, const std::string& name, std::string_view value);

}  // namespace reperf
