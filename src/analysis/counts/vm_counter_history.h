#pragma once

#include <map>
#include <optional>
#include <vector>

#include "format/records/guests/vm_counters.h"

namespace reperf {

/// What a VM, or one of its vCPUs, did.
struct VmCounterRow {
  VmIdentity vm;
  /// These two are for a vCPU's row.
  std::optional<VcpuId> vcpu;
  Tid tid = Tid::none;
  /// How many vCPUs the row stands for.
  size_t vcpus = 1;
  VmCounts in_interval;
  /// Since the first reading, or since the VM started. These never fall.
  VmCounts totals;
};

struct VmCounterInterval {
  u64 nanos = 0;
  std::vector<VmCounterRow> vms;
  std::vector<VmCounterRow> vcpus;
  CounterGaps vm_gaps;
  CounterGaps vcpu_gaps;
};

/// Turns readings into what happened between them. A VM or vCPU that the previous reading lacked
/// counts from zero, and so does a counter that was reset. VMs that have ended are forgotten.
class VmCounterHistory {
 public:
  /// With `only_vcpu`, a VM's row also has only that vCPU's counts.
  VmCounterHistory(const std::vector<VmReading>& first, Timestamp time,
                   std::optional<VcpuId> only_vcpu = {});

  VmCounterInterval advance(const std::vector<VmReading>& readings, Timestamp time);

 private:
  struct Series {
    VmCounts previous;
    /// In so many more readings, a counter's first value counts from zero. A reading can catch a
    /// new vCPU half made, so one would not do.
    unsigned readings_as_new = 2;
    VmCounts totals;

    /// Returns the increase, and makes `now` the previous reading.
    VmCounts step(const VmCounts& now);
    void forget_kvm_counts();
    /// Adds the row's interval to the totals, and gives it those that are still being counted.
    void add_up(VmCounterRow& row);
  };
  struct Vm {
    u32 generation = 0;
    Series sums;
    std::map<VcpuId, Series> vcpus;
  };

  void add_rows(const VmReading& reading, Vm& vm, VmCounterInterval& interval) const;

  std::optional<VcpuId> only_vcpu_;
  Timestamp previous_time_;
  /// By serial number.
  std::map<u64, Vm> vms_;
};

}  // namespace reperf
