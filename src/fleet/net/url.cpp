#include "fleet/net/url.h"

#include <arpa/inet.h>

#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

struct UrlAuthority {
  std::string_view host;
  std::optional<std::string_view> port;
};

UrlAuthority authority_of(std::string_view url) {
  const std::string_view text = url_origin(url).substr(url.find("://") + 3);
  const size_t colon = text.find(':', text.starts_with('[') ? text.find(']') : 0);
  if (colon == std::string_view::npos) return {text, std::nullopt};
  return {text.substr(0, colon), text.substr(colon + 1)};
}

}  // namespace

std::string checked_url(std::string_view text) {
  text = trim(text);
  if (text.find_first_of("@?#") != std::string_view::npos) {
    throw Error("a URL cannot have a user, a password or a query, since it is no secret",
                "Leave out the part before '@', or after '?' or '#'. A token goes into a file.");
  }
  const std::string scheme = lower_case(text.substr(0, text.find("://")));
  if ((scheme != "http" && scheme != "https") || scheme.size() == text.size()) {
    throw Error(formatted("'{}' is not an http or https URL", printable(text)),
                "Write it as https://HOST[:PORT][/PATH].");
  }
  std::string url = scheme + std::string(text.substr(scheme.size()));
  const auto [host, port] = authority_of(url);
  if (host.empty() || (port && !parse_integer<u16>(*port)) || printable(url) != url ||
      url.find_first_of(" \\") != std::string::npos) {
    // What is no port may be a password whose host was left out.
    throw Error("the URL has no valid host and port, or has a space or a control character",
                "Write it as https://HOST[:PORT][/PATH].");
  }
  while (url.ends_with('/')) url.pop_back();
  return url;
}

std::string percent_encoded(std::string_view text, std::string_view kept) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~";
  std::string encoded;
  for (const char c : text) {
    const bool plain = kPlain.find(c) != std::string::npos || kept.find(c) != std::string::npos;
    encoded += plain ? std::string(1, c) : formatted("%{:02X}", static_cast<u8>(c));
  }
  return encoded;
}

std::string_view url_origin(std::string_view url) {
  return url.substr(0, url.find_first_of("/?#", url.find("://") + 3));
}

bool is_loopback_url(std::string_view url) {
  const std::string host = lower_case(authority_of(url).host);
  in_addr address{};
  if (url_origin(url).find('@') != std::string_view::npos) return false;
  return host == "localhost" || host == "[::1]" ||
         (host.starts_with("127.") && ::inet_pton(AF_INET, host.c_str(), &address) == 1);
}

}  // namespace reperf
