#include "fleet/net/http_client.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include <absl/strings/str_replace.h>

#include "base/files/file.h"
#include "base/files/text_file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "fleet/net/curl_library.h"
#include "fleet/net/token_file.h"

namespace reperf {
namespace {

constexpr long kConnectSeconds = 10;
/// A transfer has stalled if it stays below this rate for this long.
constexpr long kStallBytesPerSecond = 100;
constexpr long kStallSeconds = 30;
constexpr size_t kLargestAnswer = 64 * kMiB;

/// One request and its answer.
class HttpTransfer {
 public:
  HttpTransfer(const HttpRequest& request, const HttpAccess& access) : request_(request) {
    if (!easy_) throw std::bad_alloc();
    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_USERAGENT, "reperf");
    set(CURLOPT_NOSIGNAL, 1L);
    // Otherwise a request that is given up waits for its name server.
    set(CURLOPT_QUICK_EXIT, 1L);
    set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
    set(CURLOPT_LOW_SPEED_LIMIT, kStallBytesPerSecond);
    set(CURLOPT_LOW_SPEED_TIME, kStallSeconds);
    set(CURLOPT_ERRORBUFFER, detail_.data());
    set(CURLOPT_HEADERFUNCTION, &take_header);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, &take_body);
    set(CURLOPT_WRITEDATA, this);
    if (!access.ca_file.empty()) {
      set(CURLOPT_CAINFO, access.ca_file.c_str());
      set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
    }
    set_method_and_body();
    for (const auto& [name, value] : request.headers) add_header(name, value);
    if (!access.token_file.empty()) add_token(access.token_file);
    if (request.signing) sign(*request.signing);
    set(CURLOPT_HTTPHEADER, headers_.get());
  }

  HttpResponse run(CURLM* connections, const std::stop_token& stop) {
    const std::stop_callback wake(stop, [&] { curl_.multi_wakeup(connections); });
    CURLMcode state = curl_.multi_add_handle(connections, easy_.get());
    for (int running = 1; running > 0 && state == CURLM_OK && !stop.stop_requested();) {
      state = curl_.multi_perform(connections, &running);
      if (running > 0 && state == CURLM_OK)
        state = curl_.multi_poll(connections, nullptr, 0, 1000, nullptr);
    }
    int more = 0;
    const CURLMsg* done = curl_.multi_info_read(connections, &more);
    const CURLcode code = done != nullptr ? done->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl_.multi_remove_handle(connections, easy_.get());
    if (code != CURLE_OK) fail(code);
    long status = 0;
    curl_.easy_getinfo(easy_.get(), CURLINFO_RESPONSE_CODE, &status);
    response_.status = static_cast<int>(status);
    // Some servers quote what they refuse.
    for (const std::string& secret : secrets_) {
      if (!response_.ok()) absl::StrReplaceAll({{secret, "[secret]"}}, &response_.body);
    }
    return std::move(response_);
  }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    if (const CURLcode code = curl_.easy_setopt(easy_.get(), option, value); code != CURLE_OK) {
      throw Error(
          formatted("libcurl refuses option {}: {}", raw(option), curl_.easy_strerror(code)),
          "Install a libcurl that has HTTP, TLS and AWS signatures, such as libcurl4.");
    }
  }

  void set_method_and_body() {
    const std::string& method = request_.method;
    set(CURLOPT_CUSTOMREQUEST, method.c_str());
    if (method == "HEAD") set(CURLOPT_NOBODY, 1L);
    if (method != "PUT" && method != "POST") return;
    const bool from_file = request_.body_fd >= 0;
    set(CURLOPT_UPLOAD, 1L);
    set(CURLOPT_INFILESIZE_LARGE, from_file ? curl_off_t{file_status(request_.body_fd).st_size}
                                            : static_cast<curl_off_t>(request_.body.size()));
    set(CURLOPT_READFUNCTION, &give_body);
    set(CURLOPT_READDATA, this);
    // A body is sent again if a connection that was kept turns out to be closed.
    set(CURLOPT_SEEKFUNCTION, &seek_body);
    set(CURLOPT_SEEKDATA, this);
    // This spares a round trip. But libcurl 7.88 would sign the header that it is told to omit.
    if (!request_.signing) add_line("Expect:");
  }

  void add_line(const std::string& line) {
    curl_slist* const first = curl_.slist_append(headers_.get(), line.c_str());
    if (first == nullptr) throw std::bad_alloc();
    if (!headers_) headers_.reset(first);
  }

  void add_header(const std::string& name, const std::string& value) {
    const std::string line = formatted("{}: {}", name, value);
    if (std::any_of(line.begin(), line.end(), [](u8 c) { return c < ' ' || c == 0x7f; }))
      throw Error(formatted("the header {} cannot hold a control character", printable(name)));
    add_line(line);
  }

  void add_token(const std::string& path) {
    TokenFile file = TokenFile::read(path);
    if (!file.secrets.empty() && !request_.url.starts_with("https://")) {
      if (!is_loopback_url(request_.url)) {
        throw Error(formatted("the token would go to {} unencrypted", origin()),
                    "Use https, or send no token.");
      }
      // A proxy could read it.
      set(CURLOPT_PROXY, "");
    }
    for (const auto& [name, value] : file.headers) add_header(name, value);
    secrets_ = std::move(file.secrets);
  }

  void sign(const S3Signing& signing) {
    set(CURLOPT_AWS_SIGV4, formatted("aws:amz:{}:s3", signing.region).c_str());
    set(CURLOPT_USERNAME, signing.key_id.c_str());
    set(CURLOPT_PASSWORD, signing.secret.c_str());
    // Amazon requires this header, which libcurl 7.88 does not add.
    add_header("x-amz-content-sha256", "UNSIGNED-PAYLOAD");
    if (signing.session_token.empty()) return;
    add_header("x-amz-security-token", signing.session_token);
    secrets_.push_back(signing.session_token);
  }

  static size_t give_body(char* buffer, size_t /*one*/, size_t room, void* transfer) {
    auto& self = *static_cast<HttpTransfer*>(transfer);
    const HttpRequest& request = self.request_;
    const ssize_t got = request.body_fd >= 0
                            ? ::pread(request.body_fd, buffer, room, self.sent_)
                            : static_cast<ssize_t>(request.body.copy(buffer, room, self.sent_));
    if (got < 0) return CURL_READFUNC_ABORT;
    self.sent_ += got;
    return got;
  }

  static int seek_body(void* transfer, curl_off_t offset, int /*from_start*/) {
    static_cast<HttpTransfer*>(transfer)->sent_ = offset;
    return CURL_SEEKFUNC_OK;
  }

  static size_t take_header(const char* bytes, size_t /*one*/, size_t size, void* transfer) {
    auto& self = *static_cast<HttpTransfer*>(transfer);
    std::string_view line(bytes, size);
    // An interim answer, or a proxy's, may come first.
    if (line.starts_with("HTTP/")) self.response_.headers.clear();
    const std::string_view name = take_until(line, ':');
    if (!line.empty()) self.response_.headers.emplace_back(lower_case(name), trim(line));
    // Short lines take more memory than their length.
    return (self.received_ += size + kKiB) <= kLargestAnswer ? size : 0;
  }

  static size_t take_body(const char* bytes, size_t /*one*/, size_t size, void* transfer) {
    auto& self = *static_cast<HttpTransfer*>(transfer);
    if ((self.received_ += size) > kLargestAnswer) return 0;
    self.response_.body.append(bytes, size);
    return size;
  }

  [[nodiscard]] std::string origin() const { return server_words(url_origin(request_.url)); }

  [[noreturn]] void fail(CURLcode code) const {
    // libcurl quotes a proxy's URL that it cannot use, with its password.
    std::string_view detail = detail_.data();
    if (detail.empty() || detail.find('@') != std::string::npos) detail = curl_.easy_strerror(code);
    const std::string cause = formatted("no answer from {}: {}", origin(), server_words(detail));
    switch (code) {
      case CURLE_WRITE_ERROR:
        throw Error(formatted("{} answers with more than {} MiB", origin(), kLargestAnswer / kMiB));
      case CURLE_PEER_FAILED_VERIFICATION:
      case CURLE_SSL_CACERT_BADFILE:
        throw Error(formatted("cannot trust {}: {}", origin(), server_words(detail)),
                    "Check the host's name and the clock. For an authority of your own, name its "
                    "PEM file with --ca-file, or for S3 in AWS_CA_BUNDLE.");
      case CURLE_URL_MALFORMAT:
      case CURLE_UNSUPPORTED_PROTOCOL: throw Error(cause, "Check the URL and its port.");
      case CURLE_SSL_CONNECT_ERROR:
        throw PassingError(cause, "Check that the server speaks https on that port.");
      case CURLE_COULDNT_RESOLVE_PROXY:
        throw PassingError(cause, "Check https_proxy, http_proxy and no_proxy.");
      default: throw PassingError(cause, "Check the address, and that the server is running.");
    }
  }

  const CurlLibrary& curl_ = CurlLibrary::get();
  const HttpRequest& request_;
  HttpResponse response_;
  std::vector<std::string> secrets_;
  curl_off_t sent_ = 0;
  size_t received_ = 0;
  std::array<char, CURL_ERROR_SIZE> detail_{};
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr,
                                                                       curl_.slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_{curl_.easy_init(), curl_.easy_cleanup};
};

}  // namespace

std::string_view HttpResponse::header(std::string_view name) const {
  for (const auto& [key, value] : headers) {
    if (key == name) return value;
  }
  return {};
}

std::chrono::seconds HttpResponse::retry_after() const {
  return std::chrono::seconds(parse_integer<u32>(header("retry-after")).value_or(0));
}

std::string server_words(std::string_view text) {
  constexpr size_t kLongest = 300;
  text = trim(text);
  return printable(join(split(text.substr(0, kLongest), " \t\r\n"), " ")) +
         (text.size() > kLongest ? "..." : "");
}

struct HttpClient::State {
  HttpAccess access;
  std::stop_token stop;
  /// It keeps the connections.
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi{CurlLibrary::get().multi_init(),
                                                              CurlLibrary::get().multi_cleanup};
};

HttpClient::HttpClient(HttpAccess access, std::stop_token stop)
    : state_(std::make_unique<State>()) {
  if (!state_->multi) throw std::bad_alloc();
  if (!access.token_file.empty()) TokenFile::read(access.token_file);
  if (!access.ca_file.empty()) read_text_file(access.ca_file, "Name a PEM file of certificates.");
  state_->access = std::move(access);
  state_->stop = std::move(stop);
}

HttpClient::HttpClient(HttpClient&&) noexcept = default;
HttpClient::~HttpClient() = default;

HttpResponse HttpClient::send(const HttpRequest& request) {
  return HttpTransfer(request, state_->access).run(state_->multi.get(), state_->stop);
}

}  // namespace reperf
