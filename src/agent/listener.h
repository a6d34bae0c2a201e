#pragma once

#include <functional>
#include <memory>
#include <string>

#include "agent/delivery/delivery.h"

namespace reperf {

/// Serves /metrics and /debug/pprof/profile, on threads of its own.
class Listener {
 public:
  /// `address` is the value of --listen. Throws if it cannot be bound.
  Listener(std::string_view address, std::function<std::vector<DeliveryCounts>()> deliveries);
  ~Listener();

  /// With the port that it got.
  [[nodiscard]] std::string url() const;
  /// For each finished interval.
  void publish(const IntervalProfile& interval);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace reperf
