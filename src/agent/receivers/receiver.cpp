#include "agent/receivers/receiver.h"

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
  return make_store_receiver(address, stop);
}

}  // namespace reperf
