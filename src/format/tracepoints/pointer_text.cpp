#include "format/tracepoints/pointer_text.h"

#include <arpa/inet.h>

#include <array>

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

constexpr size_t kMacSize = 6;
constexpr size_t kIpv4Size = 4;
constexpr size_t kIpv6Size = 16;

std::string ipv4(Bytes bytes, bool padded) {
  std::vector<std::string> parts;
  for (const char byte : bytes.first(kIpv4Size))
    parts.push_back(formatted("{:0{}}", static_cast<u8>(byte), padded ? 3 : 1));
  return join(parts, ".");
}

std::string ipv6(Bytes bytes, bool separated, bool compressed) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (separated && compressed) return ::inet_ntop(AF_INET6, bytes.data(), text.data(), text.size());
  std::vector<std::string> groups;
  for (size_t at = 0; at < kIpv6Size; at += 2) groups.push_back(to_hex(bytes.subspan(at, 2)));
  return join(groups, separated ? ":" : "");
}

std::optional<std::string> socket_address(std::string_view kind, Bytes bytes, ByteOrder order) {
  const auto has = [&](char option) { return kind.find(option, 2) != std::string_view::npos; };
  if (bytes.size() < 4 + kIpv4Size) return std::nullopt;
  const auto family = load<u16>(bytes.data(), order);
  const std::string port = has('p') ? formatted(":{}", load<u16>(&bytes[2], ByteOrder::big)) : "";
  if (family == AF_INET) return ipv4(bytes.subspan(4), kind[0] == 'i') + port;
  if (family != AF_INET6) return "";
  if (bytes.size() < 8 + kIpv6Size) return std::nullopt;
  const std::string address = ipv6(bytes.subspan(8), kind[0] == 'I', has('c'));
  return has('p') ? formatted("[{}]{}", address, port) : address;
}

std::string uuid(std::string_view kind, Bytes bytes) {
  const char style = kind.size() > 1 ? kind[1] : 'b';
  std::vector<std::string> parts;
  for (const size_t size : {4, 2, 2, 2, 6}) {
    std::string part(as_text(bytes.first(size)));
    if ((style == 'l' || style == 'L') && parts.size() < 3) std::reverse(part.begin(), part.end());
    parts.push_back(to_hex(part));
    bytes = bytes.subspan(size);
  }
  const std::string text = join(parts, "-");
  return style == 'B' || style == 'L' ? upper_case(text) : text;
}

}  // namespace

std::string hex_bytes(Bytes bytes, std::string_view separator) {
  std::string text;
  for (const char& byte : bytes)
    text.append(text.empty() ? "" : separator).append(to_hex({&byte, 1}));
  return text;
}

std::optional<std::string> format_pointed_to(std::string_view kind, Bytes bytes, ByteOrder order) {
  const std::string family = lower_case(kind.substr(0, 2));
  if (family.starts_with('m') && bytes.size() >= kMacSize) {
    std::string address(as_text(bytes.first(kMacSize)));
    if (kind.ends_with('R')) std::reverse(address.begin(), address.end());
    return hex_bytes(address, kind[0] == 'm' ? "" : kind == "MF" ? "-" : ":");
  }
  if (family == "i4" && bytes.size() >= kIpv4Size) return ipv4(bytes, kind[0] == 'i');
  if (family == "i6" && bytes.size() >= kIpv6Size)
    return ipv6(bytes, kind[0] == 'I', kind.ends_with('c'));
  if (family == "is") return socket_address(kind, bytes, order);
  if (kind.starts_with('U') && bytes.size() >= kIpv6Size) return uuid(kind, bytes);
  return std::nullopt;
}

}  // namespace reperf
