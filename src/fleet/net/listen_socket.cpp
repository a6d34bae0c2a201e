#include "fleet/net/listen_socket.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

union SocketAddress {
  sockaddr_in6 v6;
  sockaddr_in v4;
  sockaddr any;

  [[nodiscard]] bool is_v6() const { return any.sa_family == AF_INET6; }
  in_port_t& port() { return is_v6() ? v6.sin6_port : v4.sin_port; }
  [[nodiscard]] bool is_loopback() const {
    if (!is_v6()) return ntohl(v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    return IN6_IS_ADDR_LOOPBACK(&v6.sin6_addr) ||
           (IN6_IS_ADDR_V4MAPPED(&v6.sin6_addr) && v6.sin6_addr.s6_addr[12] == IN_LOOPBACKNET);
  }
};

std::optional<SocketAddress> parse_socket_host(std::string host) {
  if (host.empty() || lower_case(host) == "localhost") host = "127.0.0.1";
  SocketAddress address{};
  if (host.starts_with('[') && host.ends_with(']')) {
    address.v6.sin6_family = AF_INET6;
    if (::inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &address.v6.sin6_addr) == 1)
      return address;
  } else {
    address.v4.sin_family = AF_INET;
    if (::inet_pton(AF_INET, host.c_str(), &address.v4.sin_addr) == 1) return address;
  }
  return std::nullopt;
}

std::string authority_of(SocketAddress address) {
  std::array<char, INET6_ADDRSTRLEN> host{};
  if (address.is_v6()) {
    ::inet_ntop(AF_INET6, &address.v6.sin6_addr, host.data(), host.size());
    return formatted("[{}]:{}", host.data(), ntohs(address.port()));
  }
  ::inet_ntop(AF_INET, &address.v4.sin_addr, host.data(), host.size());
  return formatted("{}:{}", host.data(), ntohs(address.port()));
}

std::string listening_advice(int error_number) {
  switch (error_number) {
    case EADDRINUSE:
      return "Choose another port, or end the program that has this one; `ss -ltnp` names it.";
    case EACCES: return "Choose a port above 1023.";
    case EADDRNOTAVAIL:
    case EAFNOSUPPORT: return "Give an address of this machine, or only the port for loopback.";
    default: return {};
  }
}

}  // namespace

ListenSocket ListenSocket::open(std::string_view address) {
  const size_t colon = address.rfind(':');
  const bool has_host = colon != std::string_view::npos;
  const auto port = parse_integer<u16>(has_host ? address.substr(colon + 1) : address);
  auto place = parse_socket_host(std::string(address.substr(0, has_host ? colon : 0)));
  if (!port || !place)
    throw Error(formatted("'{}' is not an address to listen on", printable(address)),
                "Give a port, as in 9464, for this machine alone. For others too, put an IP "
                "address before it, as in 0.0.0.0:9464 or [::]:9464.");
  place->port() = htons(*port);

  UniqueFd fd(::socket(place->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  // A restart must not wait until the last run's connections have timed out.
  const int on = 1;
  socklen_t size = sizeof *place;
  if (!fd || ::setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      ::bind(fd.get(), &place->any, size) != 0 || ::listen(fd.get(), SOMAXCONN) != 0 ||
      ::getsockname(fd.get(), &place->any, &size) != 0) {
    const int cause = errno;
    throw system_error("cannot listen on " + authority_of(*place), cause, listening_advice(cause));
  }
  return {std::move(fd), authority_of(*place), place->is_loopback()};
}

bool is_fixed_host(std::string_view authority) {
  if (!authority.ends_with(']')) authority = authority.substr(0, authority.rfind(':'));
  return parse_socket_host(std::string(authority)).has_value();
}

}  // namespace reperf
