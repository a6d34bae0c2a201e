#pragma once

#include <string_view>
#include <vector>
#include "analysis/spans/span_rules.h"

namespace reperf {

enum class KvmEvent : u8 { vmexit, mmio, ioport, msr, hcall };

/// Which half of a vCPU's life is timed.
enum class KvmTiming : u8 {
  /// From an exit to the next entry.
  handling,
  /// From an entry to the exit that ends the run.
  guest,
};

KvmEvent parse_kvm_event(std::string_view name);
std::string_view kvm_event_name(KvmEvent event);

/// The tracepoints that an analysis uses on any architecture, as "system:name". A kernel has only
/// some of them.
std::vector<std::string_view> kvm_tracepoints(KvmEvent event);
/// The number in a vCPU thread's name, as QEMU, Firecracker, Cloud Hypervisor, crosvm and kvmtool
/// write it.
SpanTag vcpu_in_name(std::string_view thread_name);

bool is_kvm_exit(std::string_view tracepoint);
bool has_kvm_exits(const Recording& recording);

/// The rules of `kvm stat`. Their tag is the vCPU's number, and halts are flagged. The recording's
/// tracepoints tell the architecture; throws if it has none of KVM's.
SpanRules kvm_rules(const Recording& recording, KvmEvent event, KvmTiming timing);

}  // namespace reperf
