#pragma once

#include <functional>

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

  /// Visits the files and folders right in a folder, which is empty for the store's top. They come
  /// in order, but some servers repeat them. It ends early if `visit` returns false.
  void list(const std::string& folder,
            const std::function<bool(std::string_view name, bool is_file)>& visit);

 private:
  HttpResponse create(const std::string& name, int fd);
  std::string page_of_list(const std::string& prefix, const std::string& token);
  [[nodiscard]] std::string key_of(const std::string& name) const;
  HttpResponse send(HttpRequest request, const std::string& name);
  HttpResponse send_signed(HttpRequest request);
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
