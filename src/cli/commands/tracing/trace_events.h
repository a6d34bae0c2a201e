#pragma once

#include <string>
#include <vector>
#include "analysis/syscalls/call_selection.h"
#include "cli/shared/running/target_options.h"

namespace reperf {

/// What a live trace, or `trace record`, asks of the kernel.
struct TraceEventRequest {
  /// Null for no system calls.
  const CallSelection* calls = nullptr;
  bool wants_paths = true;
  /// The processes and threads that the kernel need not report.
  std::vector<Pid> hidden;
  /// Whether --control may switch the events off for a while.
  bool may_pause = false;
};

/// The two tracepoints of system calls, as for -e. Throws if the kernel lacks them.
std::string syscall_tracepoints(const Tracefs& tracefs);

/// Gives those two their filters, and adds the events that tell paths. Returns whether descriptors
/// can be followed.
bool add_trace_events(CaptureOptions& capture, const TraceEventRequest& request,
                      const SyscallCatalog& catalog, const EventSources& sources);

}  // namespace reperf
