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
bool is_kvm_exit(std::string_view tracepoint);
bool has_kvm_exits(const Recording& recording);

/// The architecture is known by the recording's tracepoints. Throws if it has none that serve.
SpanRules kvm_rules(const Recording& recording, KvmEvent event, KvmTiming timing);

}  // namespace reperf
