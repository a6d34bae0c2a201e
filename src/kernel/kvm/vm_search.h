#pragma once

// Finds the processes that run KVM guests: monitors, such as QEMU. They can end at any moment, and
// only their owner or root may see their descriptors, so everything here may come back empty.

#include <map>
#include <string>
#include <vector>

#include "format/records/guests/guest_identity.h"

namespace reperf {

/// Whether this kernel has KVM loaded. Without it, no process is a monitor.
bool has_kvm();
constexpr std::string_view kFixForNoKvm =
    "Run this on the host, not in a guest, and load KVM there: sudo modprobe kvm_intel (or "
    "kvm_amd, or kvm).";

/// Whether a process has a descriptor of a VM (anon_inode:kvm-vm). The time that this takes does
/// not grow with the number of its descriptors.
bool holds_vm(Pid pid);

/// The vCPUs that a monitor has descriptors of (anon_inode:kvm-vcpu:N), by descriptor.
std::map<int, VcpuId> vcpu_descriptors(Pid monitor);
/// The same for descriptors whose link is another prefix and a vCPU's number.
std::map<int, VcpuId> numbered_descriptors(Pid monitor, std::string_view prefix);

/// The threads that sleep in KVM_RUN on those descriptors at this moment.
std::vector<VcpuThread> find_vcpu_threads(Pid monitor, const std::map<int, VcpuId>& descriptors);

/// All monitors, in the order of their pids.
std::vector<VmIdentity> running_vms();

/// The name that a running monitor gave its guest; empty if there is none.
std::string read_guest_name(Pid monitor);
/// The same from its NUL-separated arguments.
std::string guest_name_in(std::string_view command_line);

}  // namespace reperf
