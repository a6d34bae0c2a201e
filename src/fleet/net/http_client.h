#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "base/types.h"
#include "fleet/net/passing_error.h"
#include "fleet/net/url.h"

namespace reperf {

/// How to trust a server, and be trusted by it.
struct HttpAccess {
  /// As TokenFile describes it. It is read for each request, so that it can be renewed.
  std::string token_file;
  /// Holds the certificates to trust; by default, the system's are.
  std::string ca_file;

  [[nodiscard]] bool empty() const { return token_file.empty() && ca_file.empty(); }
  [[nodiscard]] HttpAccess completed_by(const HttpAccess& other) const {
    return {token_file.empty() ? other.token_file : token_file,
            ca_file.empty() ? other.ca_file : ca_file};
  }
};

/// Has a request signed for S3, with AWS Signature Version 4.
struct S3Signing {
  std::string region;
  std::string key_id;
  std::string secret;
  std::string session_token;
};

struct HttpRequest {
  std::string method = "GET";
  std::string url;
  /// A value with a control character is refused.
  std::vector<std::pair<std::string, std::string>> headers;
  std::string_view body;
  /// A regular file, all of which is sent in place of `body`.
  int body_fd = -1;
  std::optional<S3Signing> signing;
};

struct HttpResponse {
  int status = 0;
  /// With names in lower case.
  std::vector<std::pair<std::string, std::string>> headers;
  std::string body;

  [[nodiscard]] bool ok() const { return status / 100 == 2; }
  /// Empty if there is none. `name` is in lower case.
  [[nodiscard]] std::string_view header(std::string_view name) const;
  /// What Retry-After asks for; 0 if it gives no number.
  [[nodiscard]] std::chrono::seconds retry_after() const;
};

/// What a server has said, as one short line that is safe to print.
std::string server_words(std::string_view text);

/// HTTP and TLS from libcurl, which is loaded by the first client. It keeps its connection, follows
/// no redirect, and is for one thread at a time.
class HttpClient {
 public:
  /// Throws if libcurl is missing, or a file of `access` cannot be read. `stop` ends a request.
  explicit HttpClient(HttpAccess access = {}, std::stop_token stop = {});
  HttpClient(HttpClient&&) noexcept;
  ~HttpClient();

  /// Returns any status. Throws PassingError if no answer came, and Error if none ever will. An
  /// answer may have 64 MiB.
  HttpResponse send(const HttpRequest& request);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace reperf
