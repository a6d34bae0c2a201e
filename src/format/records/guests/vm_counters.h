#pragma once

// What KVM and the scheduler count about guests anyway, with no event opened.

#include <array>
#include <optional>
#include <set>
#include <vector>

#include "format/records/guests/guest_identity.h"

namespace reperf {

enum class VmCounter : u8 {
  // The scheduler's, for a vCPU's thread.
  run_ns,
  stolen_ns,
  preemptions,
  // KVM's.
  exits,
  halt_exits,
  mmio_exits,
  port_exits,
  interrupt_exits,
  signal_exits,
  hypercalls,
  page_faults,
  halt_polls,
  // The outcome of those polls.
  successful_halt_polls,
  successful_halt_poll_ns,
  failed_halt_poll_ns,
};
constexpr size_t kVmCounterCount = raw(VmCounter::failed_halt_poll_ns) + 1;

constexpr bool is_kept_by_kvm(VmCounter counter) { return counter >= VmCounter::exits; }

constexpr std::array<VmCounter, kVmCounterCount> kVmCounters = [] {
  std::array<VmCounter, kVmCounterCount> all{};
  for (size_t index = 0; index < all.size(); ++index) all[index] = static_cast<VmCounter>(index);
  return all;
}();

/// A value for each counter, or none where it is unknown.
class VmCounts {
 public:
  std::optional<u64>& operator[](VmCounter counter) { return values_[raw(counter)]; }
  const std::optional<u64>& operator[](VmCounter counter) const { return values_[raw(counter)]; }

  /// A sum is unknown if any of its terms is.
  VmCounts& operator+=(const VmCounts& other) {
    for (size_t index = 0; index < values_.size(); ++index) {
      std::optional<u64>& own = values_[index];
      const std::optional<u64>& added = other.values_[index];
      own = own && added ? std::optional(*own + *added) : std::nullopt;
    }
    return *this;
  }

  /// Takes over the values that the other knows.
  void update(const VmCounts& other) {
    for (size_t index = 0; index < values_.size(); ++index) {
      if (other.values_[index]) values_[index] = other.values_[index];
    }
  }

  [[nodiscard]] bool empty() const { return values_ == decltype(values_){}; }

  static VmCounts zeros() {
    VmCounts counts;
    counts.values_.fill(u64{0});
    return counts;
  }

 private:
  std::array<std::optional<u64>, kVmCounterCount> values_{};
};

/// Why a value is unknown.
enum class CounterGap : u8 {
  /// The monitor keeps no descriptor of a vCPU's statistics.
  no_descriptor,
  /// It does, but we may not take it.
  descriptor_refused,
  /// debugfs, which has the sums for a VM, cannot be mounted or entered.
  no_debugfs,
  /// Kernel lockdown refuses those sums even to root.
  locked_down,
  /// debugfs names VMs by pids that mean nothing in our namespace.
  other_pid_namespace,
  unknown_thread,
  no_schedstat,
  /// This architecture's KVM has no such counter.
  not_counted,
};
using CounterGaps = std::set<CounterGap>;

/// Counts since the vCPU was made. They fall only if someone resets them.
struct VcpuReading {
  VcpuId vcpu{};
  Tid tid = Tid::none;
  VmCounts counts;
};

/// All VMs of one monitor, which nearly always has one. Their vCPUs of the same number add up.
struct VmReading {
  VmIdentity vm;
  /// Tells apart monitors that had the same pid.
  u64 serial = 0;
  /// Changes when one of several VMs ends, and takes its part out of KVM's counts.
  u32 generation = 0;
  /// KVM's counts for all vCPUs, which can be known where those for each are not.
  VmCounts kvm_sums;
  std::vector<VcpuReading> vcpus;
  /// Why `kvm_sums` or the scheduler's counts are incomplete, and why those of a vCPU are.
  CounterGaps vm_gaps;
  CounterGaps vcpu_gaps;
};

}  // namespace reperf
