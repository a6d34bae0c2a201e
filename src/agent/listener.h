#pragma once

#include <functional>
#include <memory>
#include <string>

#include "agent/delivery/delivery.h"

namespace reperf {

struct VmCounterInterval;

/// Serves /metrics and /debug/pprof/profile, on threads of its own.
class Listener {
 public:
  /// `address` is the value of --listen. Throws if it cannot be bound.
  Listener(std::string_view address, std::function<std::vector<DeliveryCounts>()> deliveries);
  /// Requests that wait for a profile get what there is of it.
  ~Listener();

  /// With the port that it got.
  [[nodiscard]] std::string url() const;
  /// For each finished interval.
  void publish(const IntervalProfile& interval);
  void publish_vms(const VmCounterInterval& counters);

  /// Whether a request waits for a profile. While one does, a slice is due every second.
  [[nodiscard]] bool wants_slices() const;
  /// What was sampled from the previous slice until now. Its label keys must outlive the listener.
  void add_slice(const IntervalProfile& slice);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace reperf
