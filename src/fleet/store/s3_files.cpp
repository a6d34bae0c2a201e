#include "fleet/store/s3_files.h"

#include <tuple>

#include "base/file.h"
#include "base/formatted.h"
#include "base/text.h"

namespace reperf {
namespace {

/// The most that one PUT takes.
constexpr u64 kLargestS3Object = 5120 * kMiB;

/// The text of an element of S3's error document; empty if there is none.
std::string_view s3_error_part(const HttpResponse& response, std::string_view element) {
  const std::string tag = formatted("<{}>", element);
  const size_t start = response.body.find(tag);
  if (start == std::string::npos) return {};
  std::string_view rest = std::string_view(response.body).substr(start + tag.size());
  return take_until(rest, '<');
}

}  // namespace

S3Files::S3Files(StoreAddress address, std::stop_token stop)
    : address_(std::move(address)), client_({.ca_file = settings_.ca_file}, std::move(stop)) {
  if (settings_.key_id.empty() && settings_.endpoint.empty()) {
    throw Error(formatted("there are no credentials for {}", printable(address_.text())),
                kNoS3Credentials);
  }
}

void S3Files::check_writable() {
  const HttpResponse response = create(kWriteProbe, memory_file().get());
  // Another agent is checking at this very moment.
  if (s3_error_part(response, "Code") == "ConditionalRequestConflict") return;
  require_created(response);
  // Without the right to delete, the empty object stays.
  send({.method = "DELETE"}, kWriteProbe);
}

void S3Files::put(const std::string& name, int fd) {
  if (static_cast<u64>(file_status(fd).st_size) > kLargestS3Object)
    throw Error(formatted("'{}' is larger than the 5 GiB that S3 takes at once", printable(name)));
  require_created(create(name, fd));
}

void S3Files::remove(const std::string& name) {
  const HttpResponse response = send({.method = "DELETE"}, name);
  if (!response.ok() && s3_error_part(response, "Code") != "NoSuchKey")
    fail("delete from", response);
}

HttpResponse S3Files::create(const std::string& name, int fd) {
  HttpRequest request{.method = "PUT", .body_fd = fd};
  if (has_conditions_) {
    request.headers.emplace_back("If-None-Match", "*");
    HttpResponse response = send(request, name);
    if (response.status != 501 && s3_error_part(response, "Code") != "NotImplemented")
      return response;
    // A file is then replaced by its equal.
    has_conditions_ = false;
    request.headers.clear();
  }
  return send(std::move(request), name);
}

HttpResponse S3Files::send(HttpRequest request, const std::string& name) {
  const std::string key = address_.path.empty() ? name : address_.path + "/" + name;
  // libcurl 7.88 signs the path as it is, and the server as it would encode it.
  request.url = settings_.bucket_url(address_.bucket) + "/" + percent_encoded(key, "/");
  const auto attempt = [&] {
    if (!settings_.key_id.empty()) {
      request.signing = {settings_.region, settings_.key_id, settings_.secret,
                         settings_.session_token};
    }
    return client_.send(request);
  };
  HttpResponse response = attempt();
  if (response.status != 400 && response.status != 401 && response.status != 403) return response;
  // The credentials may have been renewed. Where files go stays as it was.
  const auto keys = [](auto& of) { return std::tie(of.key_id, of.secret, of.session_token); };
  const S3Settings renewed = S3Settings::current();
  if (renewed.key_id.empty() || keys(renewed) == keys(settings_)) return response;
  keys(settings_) = keys(renewed);
  return attempt();
}

void S3Files::require_created(const HttpResponse& response) const {
  // Some web servers say 200 to anything, but they give no ETag for it.
  if (response.status != 412 && (response.status != 200 || response.header("etag").empty()))
    fail("write to", response);
}

void S3Files::fail(std::string_view verb, const HttpResponse& response) const {
  const std::string_view code = s3_error_part(response, "Code");
  const int status = response.status;
  // The rest of the document may quote the request.
  const std::string words =
      code.empty()
          ? ", not as S3 would"
          : " " + server_words(formatted("{}: {}", code, s3_error_part(response, "Message")));
  const std::string cause =
      formatted("cannot {} {}: {} answers {}{}", verb, printable(address_.text()),
                url_origin(settings_.bucket_url(address_.bucket)), status, words);
  const std::string fix = fix_for(code, response);
  // A machine may boot with a clock that is soon set right.
  if (status >= 500 || status == 307 || status == 408 || status == 409 || status == 429 ||
      is_one_of(code, "RequestTimeout RequestTimeTooSkewed"))
    throw PassingError(cause, fix, response.retry_after());
  throw Error(cause, fix);
}

std::string S3Files::fix_for(std::string_view code, const HttpResponse& response) const {
  std::string_view region = response.header("x-amz-bucket-region");
  if (region.empty()) region = s3_error_part(response, "Region");
  if (!region.empty() && region != settings_.region)
    return formatted("Set AWS_REGION to {}.", server_words(region));
  if (response.status >= 500) return "Check the server.";
  if (code.empty()) return "Check that AWS_ENDPOINT_URL names the server's S3 port.";
  if (code == "NoSuchBucket") return "Create the bucket, or correct its name.";
  if (code == "RequestTimeTooSkewed") return "Set this machine's clock ('timedatectl').";
  if (is_one_of(code,
                "PermanentRedirect AuthorizationHeaderMalformed InvalidRegion "
                "IllegalLocationConstraintException"))
    return formatted("Set AWS_REGION to the bucket's region, which is not {}.", settings_.region);
  if (settings_.key_id.empty()) return kNoS3Credentials;
  if (code == "InvalidAccessKeyId") return "Correct AWS_ACCESS_KEY_ID, or the profile's key.";
  if (code == "SignatureDoesNotMatch")
    return "Correct AWS_SECRET_ACCESS_KEY, or the profile's secret key.";
  if (is_one_of(code, "ExpiredToken InvalidToken TokenRefreshRequired"))
    return "Renew the credentials. Those in the shared credentials file are read again.";
  if (code == "AccessDenied")
    return "Check the bucket's name, and allow this key s3:PutObject, and s3:DeleteObject to "
           "compact.";
  return {};
}

}  // namespace reperf
