#include "agent/receivers/push_receiver.h"

#include <protozero/pbf_reader.hpp>

#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "fleet/net/url.h"

namespace reperf {
namespace {

bool is_protobuf(const HttpResponse& response) {
  return response.header("content-type").find("proto") != std::string_view::npos;
}

/// Plain, or in a google.rpc.Status. A web page is of no use in a message.
std::string_view complaint_in(const HttpResponse& response) {
  if (!is_protobuf(response))
    return trim(response.body).starts_with('<') ? "" : trim(response.body);
  try {
    protozero::pbf_reader status(response.body);
    if (!status.next(2, protozero::pbf_wire_type::length_delimited)) return {};
    const protozero::data_view message = status.get_view();
    return {message.data(), message.size()};
  } catch (const protozero::exception&) {
    return {};
  }
}

class PushReceiver : public Receiver {
 public:
  PushReceiver(const PushProtocol& protocol, std::string url, HttpClient client)
      : protocol_(protocol), url_(std::move(url)), client_(std::move(client)) {}

  [[nodiscard]] std::string address() const override {
    return formatted("{}{}", protocol_.prefix, url_);
  }

  void check() override {
    const HttpResponse response = post(protocol_.encode_nothing());
    const std::string_view complaint = protocol_.complaint_of_nothing;
    if (!complaint.empty() && response.body.find(complaint) != std::string::npos) return;
    try {
      require_success(response);
    } catch (const RejectedProfile& rejected) {
      throw Error(rejected.what(), address_advice());
    }
  }

  std::vector<std::string> encode(const IntervalProfile& interval) override {
    std::vector<NamedLabels> labels = row_labels(interval.profile);
    if (protocol_.rename != nullptr) {
      for (NamedLabels& set : labels) protocol_.rename(set);
    }
    std::vector<std::string> bodies;
    cut_into_parts(interval, labels, [&](const ProfilePart& part) {
      bodies.push_back(protocol_.encode(interval, part));
    });
    return bodies;
  }

  void send(const std::string& /*name*/, int fd) override { require_success(post(read_whole(fd))); }

 private:
  [[nodiscard]] std::string endpoint() const {
    return url_.ends_with(protocol_.path) ? url_ : formatted("{}{}", url_, protocol_.path);
  }

  [[nodiscard]] std::string address_advice() const {
    return formatted("Check that {} is {}.", endpoint(), protocol_.server);
  }

  HttpResponse post(std::string_view body) {
    HttpRequest request{.method = "POST", .url = endpoint(), .body = body};
    request.headers.emplace_back("Content-Type", protocol_.content_type);
    if (protocol_.is_gzipped) request.headers.emplace_back("Content-Encoding", "gzip");
    return client_.send(request);
  }

  void require_success(const HttpResponse& response) const {
    const auto answered = [&](std::string_view what, std::string_view words) {
      return formatted("{} {}{}{}", url_origin(url_), what, words.empty() ? "" : ": ",
                       server_words(words));
    };
    if (response.ok()) {
      // A web interface or a login page says 200 to anything.
      if (!response.body.empty() && !is_protobuf(response))
        throw Error(answered("answered, but not in protobuf", ""), address_advice());
      if (protocol_.rejection == nullptr) return;
      if (const auto why = protocol_.rejection(response.body))
        throw RejectedProfile(answered("rejected the profile", *why));
      return;
    }
    const int status = response.status;
    const std::string cause = answered(formatted("answered {}", status), complaint_in(response));
    if (status == 401 || status == 403 || status == 407)
      throw Error(cause, "Give credentials that may write profiles, with --token-file.");
    if (status < 400) throw Error(cause, "Redirects are not followed. " + address_advice());
    if (!protocol_.may_repeat(status)) throw RejectedProfile(cause);
    if (status == 408 || status == 429 || status >= 500)
      throw PassingError(cause, {}, response.retry_after());
    throw Error(cause, address_advice());
  }

  const PushProtocol& protocol_;
  std::string url_;
  HttpClient client_;
};

}  // namespace

std::unique_ptr<Receiver> make_push_receiver(const PushProtocol& protocol, std::string url,
                                             HttpClient client) {
  return std::make_unique<PushReceiver>(protocol, std::move(url), std::move(client));
}

}  // namespace reperf
