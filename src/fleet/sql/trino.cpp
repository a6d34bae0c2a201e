// Trino's client protocol: a statement is posted, and each answer names the next, until the last.

#include "fleet/sql/trino.h"

#include <algorithm>
#include <thread>

#include <absl/strings/escaping.h>

#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "fleet/sql/trino_page.h"
#include "fleet/sql/trino_signals.h"

namespace reperf {
namespace {

constexpr std::string_view kStatementPath = "/v1/statement";
/// How long one request is repeated.
constexpr std::chrono::seconds kTrinoPatience{30};
constexpr std::chrono::milliseconds kFirstTrinoPause{50};
constexpr std::chrono::milliseconds kLongestTrinoPause{2000};

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    const auto byte =
        text.size() > 2 && text[0] == '%' ? parse_integer<u8>(text.substr(1, 2), 16) : std::nullopt;
    decoded += byte ? static_cast<char>(*byte) : text[0];
    text.remove_prefix(byte ? 3 : 1);
  }
  return decoded;
}

/// Only the path counts: behind a proxy, the coordinator may not know by which name it is reached,
/// and no other server is to get the credentials.
std::string statement_path_of(const std::string& next_uri) {
  if (next_uri.empty()) return {};
  const size_t start = next_uri.find(kStatementPath);
  if (start == std::string::npos)
    throw Error(formatted("Trino's answer goes on at '{}'", server_words(next_uri)));
  return next_uri.substr(start);
}

bool is_busy_status(int status) { return status == 429 || (status >= 502 && status <= 504); }

Error trino_refusal(const std::string& origin, const HttpResponse& response) {
  std::string cause = formatted("Trino at {} answered with status {}", origin, response.status);
  if (const std::string_view body = trim(response.body); !body.empty() && body[0] != '<')
    cause += ": " + server_words(body);
  if (response.status == 401 || response.status == 403) {
    return Error(cause,
                 "Use trino+https://USER@HOST:PORT, with a token in --token-file or a password in "
                 "TRINO_PASSWORD.");
  }
  return Error(cause, is_busy_status(response.status)
                          ? "Try again later."
                          : "Check that the URL names the coordinator's scheme, host and port.");
}

std::string fix_for_trino_error(std::string_view name) {
  if (name == "HIVE_INVALID_PARTITION_VALUE") return "Move that folder out of the store.";
  if (name == "QUERY_TEXT_TOO_LARGE")
    return "It has too many files. Run 'reperf fleet compact', or narrow --since and --until.";
  return {};
}

}  // namespace

TrinoUrl TrinoUrl::parse(std::string_view text) {
  TrinoUrl url;
  const size_t scheme_end = text.find("://");
  if (scheme_end == std::string_view::npos)
    throw Error("Trino's URL has no scheme", "Give trino+https://USER@HOST:PORT/CATALOG/SCHEMA.");
  const std::string scheme = lower_case(text.substr(0, scheme_end + 3));
  text.remove_prefix(scheme.size());
  if (const size_t at = text.rfind('@'); at != std::string_view::npos) {
    if (text.find(':') < at)
      throw Error("Trino's URL holds a password, which others could see",
                  "Put it into the variable TRINO_PASSWORD.");
    url.user = percent_decoded(text.substr(0, at));
    text.remove_prefix(at + 1);
  }
  if (text.find_first_of("?#") != std::string_view::npos)
    throw Error("Trino's URL takes no parameters", "End it after /CATALOG/SCHEMA.");
  url.origin = checked_url(scheme + std::string(take_until(text, '/')));
  url.path = join(split(text, "/"), "/");
  return url;
}

TrinoError::TrinoError(std::string name, std::string words)
    : Error(formatted("Trino says: {} ({})", printable(join(split(words, "\n"), " ")),
                      printable(name)),
            fix_for_trino_error(name)),
      name_(std::move(name)),
      words_(std::move(words)) {}

Trino::Trino(const TrinoUrl& url, const HttpAccess& access) : origin_(url.origin), http_(access) {
  headers_.emplace_back("X-Trino-Source", "reperf");
  headers_.emplace_back("X-Trino-Time-Zone", "UTC");
  // A token says who the user is.
  const bool has_token = !access.token_file.empty();
  std::string user = url.user;
  if (user.empty() && !has_token) user = environment("USER");
  if (user.empty() && !has_token) user = "reperf";
  if (!user.empty()) headers_.emplace_back("X-Trino-User", user);

  const std::string password = environment("TRINO_PASSWORD");
  if (has_token || password.empty()) return;
  if (!origin_.starts_with("https:")) {
    throw Error("TRINO_PASSWORD is set, and plain http would give it away",
                "Use trino+https, or unset it.");
  }
  headers_.emplace_back("Authorization", "Basic " + absl::Base64Escape(user + ':' + password));
}

HttpRequest Trino::request(std::string method, std::string_view path) const {
  return {.method = std::move(method), .url = origin_ + std::string(path), .headers = headers_};
}

std::string Trino::fetch(const HttpRequest& request) {
  const auto deadline = std::chrono::steady_clock::now() + kTrinoPatience;
  const auto has_waited = [&](std::chrono::milliseconds pause) {
    if (std::chrono::steady_clock::now() + pause > deadline) return false;
    std::this_thread::sleep_for(pause);
    HeldSignals::throw_if_pending();
    return true;
  };
  for (auto pause = kFirstTrinoPause;; pause = std::min(2 * pause, kLongestTrinoPause)) {
    HttpResponse response;
    try {
      response = http_.send(request);
    } catch (const PassingError&) {
      // Trino sends a page again if asked. A first request that fails has a wrong address.
      if (request.method == "GET" && has_waited(pause)) continue;
      throw;
    }
    if (response.status == 200) return std::move(response.body);
    const auto asked = std::chrono::milliseconds(response.retry_after());
    if (!is_busy_status(response.status) || !has_waited(std::max(pause, asked)))
      throw trino_refusal(origin_, response);
  }
}

void Trino::cancel(std::string_view path) {
  try {
    http_.send(request("DELETE", path));
  } catch (const Error&) {
    // Trino ends a statement by itself when nobody has asked for its rows for some minutes.
    return;
  }
}

void Trino::run(const std::string& sql, const SqlRows& rows) {
  const HeldSignals held;
  HttpRequest next = request("POST", kStatementPath);
  next.headers.emplace_back("Content-Type", "text/plain; charset=utf-8");
  next.body = sql;
  std::string path;
  try {
    while (true) {
      const TrinoPage page = read_trino_page(fetch(next), rows);
      path = statement_path_of(page.next_uri);
      if (page.has_failed) throw TrinoError(page.error_name, page.error_message);
      if (path.empty()) return;
      HeldSignals::throw_if_pending();
      next = request("GET", path);
    }
  } catch (...) {
    if (!path.empty()) cancel(path);
    throw;
  }
}

std::optional<u64> Trino::counter(std::string_view mbean, std::string_view attribute) {
  const HttpResponse response =
      http_.send(request("GET", formatted("/v1/jmx/mbean/{}/{}", mbean, attribute)));
  return response.ok() ? parse_integer<u64>(trim(response.body)) : std::nullopt;
}

}  // namespace reperf
