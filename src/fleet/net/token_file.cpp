#include "fleet/net/token_file.h"

#include <absl/strings/escaping.h>

#include "base/error.h"
#include "base/files/text_file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "fleet/net/url.h"

namespace reperf {
namespace {

constexpr size_t kLargestTokenFile = 16 * kKiB;

/// False if the line is of none of the three kinds.
bool add_token_line(TokenFile& file, std::string_view line) {
  if (printable(line) != line) return false;
  if (lower_case(line).starts_with("bearer ")) line = trim(line.substr(7));
  const size_t colon = line.find(':');
  const std::string name(line.substr(0, colon));
  if (colon == std::string_view::npos) {
    file.headers.emplace_back("Authorization", "Bearer " + name);
    file.secrets.push_back(name);
    return name.find(' ') == std::string::npos;
  }
  const std::string_view value = line.substr(colon + 1);
  if (!value.starts_with(' ')) {
    const std::string encoded = absl::Base64Escape(abseil_view(line));
    file.headers.emplace_back("Authorization", "Basic " + encoded);
    file.secrets.push_back(encoded);
    file.secrets.emplace_back(value.empty() ? line : value);
    return true;
  }
  file.headers.emplace_back(name, trim(value));
  // The name of a tenant is no secret. Of "Bearer TOKEN", a server might quote the token alone.
  if (lower_case(name) != "x-scope-orgid") file.secrets.emplace_back(split(value, " ").back());
  return !name.empty() && percent_encoded(name) == name;
}

}  // namespace

TokenFile TokenFile::read(const std::string& path) {
  const std::string fix = "Put a token, USER:PASSWORD or 'Header-Name: value' on each line.";
  const std::string text = read_text_file(path, "Name a file that holds the token.");
  if (trim(text).empty() || text.size() > kLargestTokenFile)
    throw Error(formatted("'{}' is empty, or larger than 16 KiB", printable(path)), fix);
  TokenFile file;
  for (const std::string_view line : split(text, "\r\n")) {
    if (!trim(line).empty() && !add_token_line(file, trim(line)))
      throw Error(formatted("'{}' has a line that is no token", printable(path)), fix);
  }
  unsigned authorizations = 0;
  for (const auto& header : file.headers)
    authorizations += lower_case(header.first) == "authorization" ? 1 : 0;
  if (authorizations > 1) {
    throw Error(formatted("'{}' holds several tokens or passwords", printable(path)),
                "Keep one, on a single line.");
  }
  return file;
}

}  // namespace reperf
