#pragma once

#include <memory>
#include <string>
#include <vector>

#include "agent/receivers/receiver_choices.h"
#include "base/error.h"
#include "fleet/interval_profile.h"

namespace reperf {

struct DeliveryOptions {
  ReceiverChoices receivers;
  /// Empty for the usual place.
  std::string spool_directory;
  u64 spool_bytes = 256 * kMiB;
  /// Asked now and then while the start waits for a receiver, which then fails.
  std::function<bool()> is_interrupted;
};

/// What became of the profiles for one receiver, since the start.
struct DeliveryCounts {
  std::string address;
  u64 sent = 0;
  u64 failed_attempts = 0;
  u64 dropped = 0;
  u64 waiting = 0;
  u64 waiting_bytes = 0;
};

/// Takes profiles to their receivers, through a spool on disk and a thread for each receiver.
class Delivery {
 public:
  /// Checks each receiver, and starts on what an earlier run left. `notify` is called on any
  /// thread.
  Delivery(const DeliveryOptions& options, const Notify& notify);
  ~Delivery();

  /// Returns when it is in the spool. It waits for no receiver, and a full disk is no error.
  void submit(const IntervalProfile& interval);
  /// For any thread.
  [[nodiscard]] std::vector<DeliveryCounts> counts() const;
  /// Gives what waits a last, short chance.
  void finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace reperf
