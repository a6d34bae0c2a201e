#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "fleet/net/http_client.h"
#include "fleet/sql/engine.h"

namespace reperf {

/// The parts of SCHEME://[USER@]HOST[:PORT][/PATH].
struct TrinoUrl {
  std::string origin;
  std::string user;
  /// Without slashes at its ends.
  std::string path;

  /// Throws, without repeating it, if it has a password.
  static TrinoUrl parse(std::string_view text);
};

/// A statement that Trino has refused, or that failed there.
class TrinoError : public Error {
 public:
  TrinoError(std::string name, std::string words);

  /// As in TABLE_NOT_FOUND.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool is_denial() const { return name_ == "PERMISSION_DENIED"; }
  /// Trino's message, as it came.
  [[nodiscard]] const std::string& words() const { return words_; }

 private:
  std::string name_;
  std::string words_;
};

/// A client of one coordinator, for one thread at a time. It speaks to no other address. Without a
/// token, it logs in with the password in TRINO_PASSWORD, if there is one.
class Trino : public SqlEngine {
 public:
  Trino(const TrinoUrl& url, const HttpAccess& access);

  [[nodiscard]] Dialect dialect() const override { return Dialect::trino; }
  /// A statement is cancelled if `rows` throws, or if a signal is about to end the process.
  void run(const std::string& sql, const SqlRows& rows = {}) override;

  /// An attribute of one of the coordinator's MBeans, if this user may see it.
  std::optional<u64> counter(std::string_view mbean, std::string_view attribute);

 private:
  [[nodiscard]] HttpRequest request(std::string method, std::string_view path) const;
  /// Asks again while the server is busy. Throws unless it then answers with 200.
  std::string fetch(const HttpRequest& request);
  void cancel(std::string_view path);

  std::string origin_;
  std::vector<std::pair<std::string, std::string>> headers_;
  HttpClient http_;
};

}  // namespace reperf
