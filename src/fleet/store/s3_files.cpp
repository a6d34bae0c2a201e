#include "fleet/store/s3_files.h"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <thread>
#include <tuple>

#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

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

/// The texts of all elements of that name.
std::vector<std::string> s3_list_parts(std::string_view document, std::string_view element) {
  const std::string tag = formatted("<{}>", element);
  std::vector<std::string> texts;
  for (size_t start = 0; (start = document.find(tag)) != std::string_view::npos;) {
    document.remove_prefix(start + tag.size());
    absl::StrReplaceAll({{"&amp;", "&"},
                         {"&lt;", "<"},
                         {"&gt;", ">"},
                         {"&quot;", "\""},
                         {"&#34;", "\""},
                         {"&apos;", "'"},
                         {"&#39;", "'"},
                         {"&#x27;", "'"}},
                        &texts.emplace_back(take_until(document, '<')));
  }
  return texts;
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

void S3Files::list(const std::string& folder,
                   const std::function<bool(std::string_view name, bool is_file)>& visit) {
  // For a prefix that ends within a name, SeaweedFS gives only the first page, and no error.
  const std::string prefix = key_of(folder.empty() ? "" : folder + '/');
  const auto depth = std::ranges::count(prefix, '/');
  for (std::string token;;) {
    const std::string page = page_of_list(prefix, token);
    for (const bool is_file : {true, false}) {
      for (const std::string& key : s3_list_parts(page, is_file ? "Key" : "Prefix")) {
        std::string_view rest = key;
        for (auto left = depth; left > 0; --left) take_until(rest, '/');
        const bool is_in_folder = rest.find('/') != std::string_view::npos;
        if (!rest.empty() && !visit(take_until(rest, '/'), is_file && !is_in_folder)) return;
      }
    }
    if (page.find("<IsTruncated>true<") == std::string::npos) return;
    const std::vector<std::string> next = s3_list_parts(page, "NextContinuationToken");
    if (next.empty() || next[0].empty() || next[0] == token)
      throw Error(formatted("cannot list {}: the server does not go on to the next page",
                            printable(address_.text())),
                  "Use a server that has S3's ListObjectsV2.");
    token = next[0];
  }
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

std::string S3Files::page_of_list(const std::string& prefix, const std::string& token) {
  constexpr int kTries = 4;
  // libcurl 7.88 signs the query as it is, so it must be sorted.
  const std::string url =
      formatted("{}?{}delimiter=%2F&list-type=2&prefix={}", settings_.bucket_url(address_.bucket),
                token.empty() ? "" : formatted("continuation-token={}&", percent_encoded(token)),
                percent_encoded(prefix));
  for (int tries = 1;; ++tries) {
    HttpResponse response = send_signed({.url = url});
    if (response.ok() && response.body.find("</ListBucketResult>") != std::string::npos)
      return std::move(response.body);
    if ((response.status < 500 && response.status != 429) || tries == kTries)
      fail("list", response);
    std::this_thread::sleep_for(std::chrono::milliseconds(100 << tries));
  }
}

std::string S3Files::key_of(const std::string& name) const {
  return address_.path.empty() ? name : address_.path + "/" + name;
}

HttpResponse S3Files::send(HttpRequest request, const std::string& name) {
  // libcurl 7.88 signs the path as it is, and the server as it would encode it.
  request.url = settings_.bucket_url(address_.bucket) + "/" + percent_encoded(key_of(name), "/");
  return send_signed(std::move(request));
}

HttpResponse S3Files::send_signed(HttpRequest request) {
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
    return "Check the bucket's name, and allow this key s3:PutObject to write, s3:ListBucket and "
           "s3:GetObject to read, and all those and s3:DeleteObject to compact.";
  return {};
}

}  // namespace reperf
