#pragma once

#include <string>

#include "base/types.h"

namespace reperf {

/// KVM's number of a vCPU within its VM (vcpu_id), which x86's tracepoints also hold.
enum class VcpuId : u32 {};

/// The longest name of a VM. Recorders and readers cut what is longer.
constexpr size_t kLongestVmName = 256;

/// A VM, known by its monitor: the process, such as QEMU, that holds its descriptor.
struct VmIdentity {
  Pid pid = Pid::none;
  /// Empty if it has none.
  std::string name;
  /// Whether the name is only that of the monitor's program, which other VMs may share.
  bool is_stand_in = false;

  bool operator==(const VmIdentity&) const = default;
};

struct VcpuThread {
  Tid tid = Tid::none;
  VcpuId vcpu{};

  bool operator==(const VcpuThread&) const = default;
};

/// Whether only a vCPU's thread can have this event, given as "system:name". Others of KVM's
/// tracepoints also fire in interrupts, and in tasks that reclaim a guest's memory.
bool is_vcpu_tracepoint(std::string_view event);

/// The kind of the file that a recording keeps with a VM's `info mtree -f`.
constexpr std::string_view kDeviceMapKind = "devices";

}  // namespace reperf
