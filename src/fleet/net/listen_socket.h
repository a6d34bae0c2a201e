#pragma once

#include <string>
#include <string_view>

#include "base/files/file.h"

namespace reperf {

/// A TCP socket that listens.
struct ListenSocket {
  UniqueFd fd;
  /// ADDRESS:PORT, as a URL has them.
  std::string authority;
  bool is_loopback = false;

  /// From PORT, :PORT or localhost:PORT, which are on loopback, or from IPV4:PORT or [IPV6]:PORT.
  /// Port 0 takes a free one. No name is looked up.
  static ListenSocket open(std::string_view address);
};

/// Whether the value of a Host header is "localhost" or an IP address, which DNS cannot redirect.
bool is_fixed_host(std::string_view authority);

}  // namespace reperf
