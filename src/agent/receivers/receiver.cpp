#include "agent/receivers/receiver.h"

#include "base/formatted.h"
#include "base/text.h"

namespace reperf {

std::unique_ptr<Receiver> make_receiver(std::string_view address, const HttpAccess& access,
                                        const std::stop_token& stop) {
  using Maker = std::unique_ptr<Receiver> (*)(std::string, HttpClient);
  constexpr std::pair<std::string_view, Maker> kPushed[] = {{"pyroscope+", make_pyroscope_receiver},
                                                            {"otlp+", make_otlp_receiver}};
  for (const auto& [prefix, make] : kPushed) {
    if (!address.starts_with(prefix)) continue;
    std::string url = checked_url(address.substr(prefix.size()));
    return make(std::move(url), HttpClient(access, stop));
  }
  // Otherwise a misspelt address would become a directory. Its rest may hold a secret.
  const size_t end = address.find(":/");
  if (const std::string scheme = lower_case(address.substr(0, end));
      end < address.find('/') &&
      !(is_one_of(scheme, "s3 file") && address.substr(end, 3) == "://")) {
    throw Error(formatted("cannot send profiles to '{}:/...'", printable(scheme)),
                "Name a directory, s3://BUCKET/PREFIX, pyroscope+URL or otlp+URL.");
  }
  return make_store_receiver(address, stop);
}

}  // namespace reperf
