#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace reperf {

/// A GET or a HEAD. It lasts for the call that gets it.
struct ServedRequest {
  std::string_view path;
  bool is_head = false;
  /// The value of a parameter in the URL.
  std::function<std::optional<std::string>(const char* name)> parameter;
  /// Whether the client has hung up.
  std::function<bool()> is_abandoned;
};

struct ServedResponse {
  unsigned status = 200;
  std::string body;
  const char* content_type = "text/plain; charset=utf-8";
};

/// HTTP from libmicrohttpd, which is loaded by the first server. It serves only GET and HEAD, to a
/// limited number of connections. On loopback it refuses a request for any name but localhost, so
/// that no web page can read it by pointing a name of its own at 127.0.0.1 (DNS rebinding).
class HttpServer {
 public:
  /// Each connection calls it on a thread of its own, so it may wait.
  using Handler = std::function<ServedResponse(const ServedRequest&)>;

  /// `address` is as for `ListenSocket`. Throws if it cannot be bound, or the library is missing.
  HttpServer(std::string_view address, Handler handler);
  /// Waits until every handler has returned, and briefly until the responses are sent.
  ~HttpServer();

  [[nodiscard]] std::string url() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace reperf
