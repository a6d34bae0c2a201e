#include "output/text/json_spacing.h"

namespace reperf {

std::string spaced_json(std::string_view compact, std::string_view colon) {
  std::string text;
  bool quoted = false;
  bool escaped = false;
  for (const char c : compact) {
    if (!quoted && (c == ':' || c == ',')) {
      text += c == ':' ? colon : ", ";
      continue;
    }
    text += c;
    if (c == '"' && !escaped) quoted = !quoted;
    escaped = c == '\\' && !escaped;
  }
  return text;
}

}  // namespace reperf
