#include "agent/receivers/receiver.h"

#include <algorithm>
#include <set>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "fleet/net/url.h"

namespace reperf {
namespace {

struct PushTarget {
  std::unique_ptr<Receiver> (*make)(std::string, HttpClient);
  std::string url;
};

/// Nothing for a store.
std::optional<PushTarget> push_target_of(std::string_view address) {
  const std::string lower = lower_case(address);
  for (const auto& [prefix, make] :
       {std::pair{std::string_view("pyroscope+"), &make_pyroscope_receiver},
        std::pair{std::string_view("otlp+"), &make_otlp_receiver}}) {
    if (lower.starts_with(prefix))
      return PushTarget{make, checked_url(address.substr(prefix.size()))};
  }
  // Otherwise a misspelt address would become a directory. Its rest may hold a secret.
  const size_t colon = address.find(':');
  if (colon < address.find('/') && !lower.starts_with("s3://") && !lower.starts_with("file://")) {
    throw Error(formatted("cannot send profiles to '{}:...'", printable(address.substr(0, colon))),
                "Name a directory, s3://BUCKET/PREFIX, pyroscope+URL or otlp+URL. A directory with "
                "a colon needs ./ in front.");
  }
  return std::nullopt;
}

/// What is for every destination. With several servers that is nothing, since one of them would get
/// another's token.
HttpAccess shared_access(const ReceiverChoices& choices) {
  HttpAccess shared = choices.leading;
  bool has_strays = !shared.empty();
  std::set<std::string, std::less<>> origins;
  for (const auto& [address, access] : choices.list) {
    const std::optional<PushTarget> server = push_target_of(address);
    if (server) origins.emplace(url_origin(server->url));
    has_strays = has_strays || (!server && !access.empty());
    shared = shared.completed_by(access);
  }
  if (origins.size() == 1) return shared;
  if (!has_strays) return {};
  if (origins.empty())
    throw Error("--token-file and --ca-file are for pyroscope+URL and otlp+URL",
                "Leave them out. S3 takes the AWS_* settings, such as AWS_CA_BUNDLE.");
  throw Error("it is not clear which server --token-file or --ca-file is for",
              "Put each right after the --to of its server.");
}

}  // namespace

std::vector<std::unique_ptr<Receiver>> make_receivers(const ReceiverChoices& choices,
                                                      const std::stop_token& stop) {
  const HttpAccess shared = shared_access(choices);
  std::vector<std::unique_ptr<Receiver>> receivers;
  for (const auto& [address, access] : choices.list) {
    const std::optional<PushTarget> server = push_target_of(address);
    std::unique_ptr<Receiver> receiver =
        server ? server->make(server->url, HttpClient(access.completed_by(shared), stop))
               : make_store_receiver(address, stop);
    const auto is_same = [&](const auto& other) {
      return other->identity() == receiver->identity();
    };
    if (std::none_of(receivers.begin(), receivers.end(), is_same))
      receivers.push_back(std::move(receiver));
  }
  return receivers;
}

}  // namespace reperf
