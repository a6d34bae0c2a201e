#pragma once

#include <array>
#include <map>

#include "agent/delivery/delivery.h"

namespace reperf {

/// The sums behind /metrics. For one thread at a time.
class AgentMetrics {
 public:
  void add(const IntervalProfile& interval);
  /// In Prometheus's text format.
  [[nodiscard]] std::string text(const std::vector<DeliveryCounts>& deliveries) const;

 private:
  /// A unit, container, pod and VM.
  using Owner = std::array<std::string, 4>;
  struct CpuTime {
    u64 nanos = 0;
    /// The value of `watched_` when it last ran.
    std::chrono::milliseconds last_seen{};
  };

  void add_cpu_time(const Profile& profile);

  u64 intervals_ = 0;
  u64 samples_ = 0;
  u64 lost_ = 0;
  std::chrono::milliseconds watched_{};
  std::map<Owner, CpuTime> cpu_times_;
};

}  // namespace reperf
