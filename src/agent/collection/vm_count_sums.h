#pragma once

#include "analysis/counts/vm_counter_history.h"
#include "fleet/interval_profile.h"
#include "kernel/kvm/vm_counter_reader.h"

namespace reperf {

class TaskHistory;

/// Sums the counters of a machine's VMs for each interval. It costs nothing until KVM is loaded.
class VmCountSums {
 public:
  using SeeReading = std::function<void(const VmCounterInterval&)>;

  VmCountSums(VmCounterReader::Filter wanted, SeeReading see_reading, Notify notify)
      : wanted_(std::move(wanted)),
        see_reading_(std::move(see_reading)),
        notify_(std::move(notify)) {}

  /// Call it often. It lets go of VMs that have ended, and now and then looks for new ones. The
  /// history names the VMs as it does in profiles.
  void follow(const TaskHistory& tasks);
  /// The rises since the last call.
  std::vector<VmCount> take(const TaskHistory& tasks);

 private:
  void read(const TaskHistory& tasks);

  VmCounterReader::Filter wanted_;
  SeeReading see_reading_;
  Notify notify_;
  std::optional<VmCounterReader> reader_;
  std::optional<VmCounterHistory> history_;
  Timestamp next_reading_{};
  bool is_failing_ = false;
  std::map<std::pair<std::string, VmCounter>, u64> sums_;
};

}  // namespace reperf
