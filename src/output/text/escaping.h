#pragma once

#include <string>
#include <string_view>

namespace reperf {

/// Printable text as one field of CSV (RFC 4180), which no spreadsheet takes for a formula.
std::string csv_field(std::string text, std::string_view separator);

/// Any text as the content of an XML element, or of an attribute in double quotes.
std::string xml_escaped(std::string_view text);

}  // namespace reperf
