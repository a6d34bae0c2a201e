#include "output/text/json.h"

#include <nlohmann/json.hpp>
#include "base/strings/formatted.h"

namespace reperf {

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

void JsonWriter::value(std::string_view text) {
  separate();
  const auto is_plain = [](char c) {
    return c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '<';
  };
  if (std::all_of(text.begin(), text.end(), is_plain)) {
    out_.put('"');
    out_.put(text);
    out_.put('"');
    return;
  }
  for (const char c : json_string(text)) c == '<' ? out_.put("\\u003c") : out_.put(c);
}

void JsonWriter::value(double number) { verbatim(formatted("{}", number)); }

}  // namespace reperf
