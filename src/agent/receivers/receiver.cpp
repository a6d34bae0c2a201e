#include "agent/receivers/receiver.h"

#include <algorithm>

#include "base/formatted.h"
#include "base/text.h"

namespace reperf {
namespace {

std::unique_ptr<Receiver> make_receiver(std::string_view address, const HttpAccess& access,
                                        const std::stop_token& stop, bool& uses_access) {
  using Maker = std::unique_ptr<Receiver> (*)(std::string, HttpClient);
  constexpr std::pair<std::string_view, Maker> kPushed[] = {{"pyroscope+", make_pyroscope_receiver},
                                                            {"otlp+", make_otlp_receiver}};
  const std::string lower = lower_case(address);
  for (const auto& [prefix, make] : kPushed) {
    if (!lower.starts_with(prefix)) continue;
    std::string url = checked_url(address.substr(prefix.size()));
    uses_access = true;
    return make(std::move(url), HttpClient(access, stop));
  }
  // Otherwise a misspelt address would become a directory. Its rest may hold a secret.
  const size_t colon = address.find(':');
  if (colon < address.find('/') && !lower.starts_with("s3://") && !lower.starts_with("file://")) {
    throw Error(formatted("cannot send profiles to '{}:...'", printable(address.substr(0, colon))),
                "Name a directory, s3://BUCKET/PREFIX, pyroscope+URL or otlp+URL. A directory with "
                "a colon needs ./ in front.");
  }
  return make_store_receiver(address, stop);
}

}  // namespace

std::vector<std::unique_ptr<Receiver>> make_receivers(const std::vector<std::string>& addresses,
                                                      const HttpAccess& access,
                                                      const std::stop_token& stop) {
  std::vector<std::unique_ptr<Receiver>> receivers;
  bool uses_access = false;
  for (const std::string& address : addresses) {
    std::unique_ptr<Receiver> receiver = make_receiver(address, access, stop, uses_access);
    const auto is_same = [&](const auto& other) {
      return other->identity() == receiver->identity();
    };
    if (std::none_of(receivers.begin(), receivers.end(), is_same))
      receivers.push_back(std::move(receiver));
  }
  if (!uses_access && !(access.token_file.empty() && access.ca_file.empty())) {
    throw Error("--token-file and --ca-file are for pyroscope+URL and otlp+URL",
                "Leave them out. S3 takes the AWS_* settings, such as AWS_CA_BUNDLE.");
  }
  return receivers;
}

}  // namespace reperf
