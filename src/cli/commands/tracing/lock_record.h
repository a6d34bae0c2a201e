#pragma once

#include <string>
#include "capture/sampling/sampler.h"
#include "cli/syntax/command.h"
#include "kernel/events/tracefs.h"

namespace reperf {

/// Contention comes in bursts.
constexpr u64 kLockRingSize = 8 * kMiB;

/// The tracepoints for a program's locks or the kernel's, as for -e. Throws if the kernel has none.
std::string lock_tracepoints(const Tracefs& tracefs, bool of_user, bool prefers_lockdep);
/// Gives futex tracepoints their filters, and has the mappings of data reported.
void prepare_futex_capture(CaptureOptions& capture, bool wants_wakes);
Command lock_record_command();

}  // namespace reperf
