#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "agent/receivers/receiver_choices.h"
#include "fleet/interval_profile.h"
#include "fleet/net/http_client.h"

namespace reperf {

/// The receiver will never take this profile, though it may take others.
class RejectedProfile : public Error {
 public:
  using Error::Error;
};

/// What --to names. `encode` runs on one thread, and may overlap with the others on another.
class Receiver {
 public:
  virtual ~Receiver() = default;

  /// As the user would write it. It holds no secret.
  [[nodiscard]] virtual std::string address() const = 0;
  /// Tells receivers apart, and names a queue in the spool, so it must not change between releases.
  [[nodiscard]] virtual std::string identity() const { return address(); }
  /// Throws if the address or the credentials are wrong: PassingError if nothing answers.
  virtual void check() = 0;
  /// What waits in the spool: any number of profiles, each of which is sent and counted by itself.
  virtual std::vector<std::string> encode(const IntervalProfile& interval) = 0;
  /// Sends one of those, which is all of the file `fd`. `name` is from `interval_name`. After
  /// any Error but RejectedProfile, it is tried again.
  virtual void send(const std::string& name, int fd) = 0;
};

/// One for each distinct address. `stop` ends a request that is under way.
std::vector<std::unique_ptr<Receiver>> make_receivers(const ReceiverChoices& choices,
                                                      const std::stop_token& stop);

// Each is in the file of its name. Their URLs are without the prefix.
std::unique_ptr<Receiver> make_store_receiver(std::string_view address, std::stop_token stop);
std::unique_ptr<Receiver> make_pyroscope_receiver(std::string url, HttpClient client);
std::unique_ptr<Receiver> make_otlp_receiver(std::string url, HttpClient client);

}  // namespace reperf
