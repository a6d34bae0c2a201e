#pragma once

#include <string>

#include "base/strings/text.h"

namespace reperf {

/// Whether a spreadsheet would run the text. An apostrophe in front prevents that. A whole number
/// is no formula, and stays as it is, since a field's value may be "-2".
inline bool looks_like_formula(std::string_view text) {
  return trim(text).find_first_of("=+-@") == 0 && !parse_integer<i64>(text);
}

/// The text as one whole cell of a line that has separators but no quotes, as with perf's -t and
/// -x.
inline std::string unquoted_cell(std::string_view text, std::string_view separator) {
  std::string cell = looks_like_formula(text) || text.starts_with('"') ? "'" : "";
  return cell.append(without_separator(text, separator));
}

}  // namespace reperf
