#pragma once

#include "fleet/net/http_client.h"
#include "fleet/net/s3_settings.h"
#include "fleet/store/store_files.h"

namespace reperf {

/// A store in a bucket. Writing needs no right but s3:PutObject.
class S3Files : public StoreFiles {
 public:
  S3Files(StoreAddress address, std::stop_token stop);

  void check_writable() override;
  void put(const std::string& name, int fd) override;
  void remove(const std::string& name) override;

 private:
  HttpResponse create(const std::string& name, int fd);
  HttpResponse send(HttpRequest request, const std::string& name);
  /// Throws unless the answer to a PUT says that the object is there.
  void require_created(const HttpResponse& response) const;
  [[noreturn]] void fail(std::string_view verb, const HttpResponse& response) const;
  [[nodiscard]] std::string fix_for(std::string_view code, const HttpResponse& response) const;

  StoreAddress address_;
  S3Settings settings_ = S3Settings::current();
  HttpClient client_;
  /// Whether the server knows If-None-Match, for all we have seen.
  bool has_conditions_ = true;
};

}  // namespace reperf
