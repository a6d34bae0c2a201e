#pragma once

#include <string>
#include <string_view>

namespace reperf {

/// JsonWriter's text with a space after each comma, and `colon` in place of each colon. It is for
/// output that must have perf's spacing, since scripts match that as text.
std::string spaced_json(std::string_view compact, std::string_view colon);

}  // namespace reperf
