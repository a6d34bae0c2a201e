#include "output/text/escaping.h"

#include <absl/strings/str_replace.h>

#include "base/strings/formatted.h"
#include "base/strings/spreadsheet.h"
#include "base/strings/text.h"

namespace reperf {

std::string csv_field(std::string text, std::string_view separator) {
  if (looks_like_formula(text)) text.insert(0, 1, '\'');
  const bool has_separator = !separator.empty() && text.find(separator) != std::string::npos;
  if (!has_separator && text.find('"') == std::string::npos) return text;
  return formatted("\"{}\"", absl::StrReplaceAll(text, {{"\"", "\"\""}}));
}

std::string xml_escaped(std::string_view text) {
  // U+FFFE and U+FFFF are valid UTF-8, but XML forbids them. They become U+FFFD.
  return absl::StrReplaceAll(printable(text), {{"&", "&amp;"},
                                               {"<", "&lt;"},
                                               {">", "&gt;"},
                                               {"\"", "&quot;"},
                                               {"\xef\xbf\xbe", "\xef\xbf\xbd"},
                                               {"\xef\xbf\xbf", "\xef\xbf\xbd"}});
}

}  // namespace reperf
