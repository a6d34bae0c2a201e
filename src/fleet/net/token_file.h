#pragma once

#include <string>
#include <utility>
#include <vector>

namespace reperf {

/// A file of credentials. Each line is a bearer token, USER:PASSWORD, or "Header-Name: value".
struct TokenFile {
  std::vector<std::pair<std::string, std::string>> headers;
  /// What must be neither printed nor sent unencrypted.
  std::vector<std::string> secrets;

  /// Its errors quote nothing of the file.
  static TokenFile read(const std::string& path);
};

}  // namespace reperf
