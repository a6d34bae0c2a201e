#include "fleet/store/store_address.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>

#include "base/error.h"
#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

[[noreturn]] void refuse_store_address(std::string_view text, std::string_view cause) {
  throw Error(formatted("'{}' cannot be a store: {}", printable(text), cause),
              "Name a directory, or s3://BUCKET/PREFIX.");
}

StoreAddress parse_s3_address(std::string_view text, std::string_view rest) {
  const std::string_view bucket = take_until(rest, '/');
  // What stands there may be a password.
  if (bucket.find('@') != std::string_view::npos)
    throw Error("an s3:// address takes no credentials",
                "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.");
  if (bucket.empty() || lower_case(bucket).find_first_not_of(
                            "abcdefghijklmnopqrstuvwxyz0123456789.-_") != std::string::npos)
    refuse_store_address(text, "it names no bucket. A server's address goes in AWS_ENDPOINT_URL");
  const std::vector<std::string_view> parts = split(rest, "/");
  for (const std::string_view part : parts) {
    if (part == "." || part == ".." || part.find_first_of("*?[\\&<>\"") != std::string_view::npos)
      refuse_store_address(text,
                           "DuckDB cannot list a prefix with one of *?[\\&<>\" or a part . or ..");
  }
  return {std::string(bucket), join(parts, "/")};
}

std::string absolute_store_path(std::string_view text) {
  std::string path(text);
  // A shell leaves the tilde of --from=~/store as it is.
  if (path.starts_with("~/") && !environment("HOME").empty())
    path.replace(0, 1, environment("HOME"));
  if (!path.starts_with('/')) {
    std::array<char, PATH_MAX> here{};
    if (::getcwd(here.data(), here.size()) == nullptr)
      throw system_error("cannot tell the working directory", errno, "Give an absolute path.");
    path = formatted("{}/{}", here.data(), path);
  }
  std::vector<std::string_view> parts = split(path, "/");
  std::erase(parts, ".");
  return '/' + join(parts, "/");
}

}  // namespace

StoreAddress StoreAddress::parse(std::string_view text) {
  if (text.empty()) refuse_store_address(text, "it is empty");
  if (text == "-") refuse_store_address(text, "a store has many files, and fits in no pipe");
  const size_t scheme_end = text.find("://");
  const std::string scheme =
      scheme_end < text.find('/') ? lower_case(text.substr(0, scheme_end)) : "";
  if (!scheme.empty() && scheme != "s3" && scheme != "file")
    refuse_store_address(scheme + "://...", "the scheme is not s3");
  const std::string_view rest = scheme.empty() ? text : text.substr(scheme_end + 3);
  StoreAddress address =
      scheme == "s3" ? parse_s3_address(text, rest) : StoreAddress{"", absolute_store_path(rest)};
  if (address.path == "/") refuse_store_address(text, "it is the root directory");
  if (const std::string_view last = base_name(address.path);
      last.starts_with("day=2") && last.size() == std::string_view("day=YYYY-MM-DD").size()) {
    throw Error(formatted("'{}' is one day of a store", printable(text)),
                "Name the folder above it. --since and --until, or compact's --day, choose days.");
  }
  if (printable(address.path) != address.path)
    refuse_store_address(address.path, "it has control characters, or is not UTF-8");
  if (address.path.find('\\') != std::string::npos &&
      address.path.find_first_of("*?[") != std::string::npos)
    refuse_store_address(address.path, "DuckDB cannot read a path with both \\ and one of * ? [");
  return address;
}

std::string StoreAddress::text() const {
  return is_s3() ? formatted("s3://{}{}{}", bucket, path.empty() ? "" : "/", path) : path;
}

}  // namespace reperf
