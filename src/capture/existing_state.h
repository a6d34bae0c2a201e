#pragma once

// Records for what existed before the recording began, which the kernel will never report.
// Each takes the trailer to end its records with.

#include <string>
#include <vector>

#include "kernel/procfs.h"
#include "kernel/running_kernel.h"

namespace reperf {

void describe_kernel(ByteWriter& out, const std::vector<KernelModule>& modules, Bytes trailer);

/// The names and executable mappings of threads, which must be in order. Those that have ended
/// meanwhile are left out.
void describe_threads(ByteWriter& out, const std::vector<Task>& threads, unsigned jobs,
                      Bytes trailer);

/// A held command needs only a name: the kernel reports the rest when it executes.
void describe_held_command(ByteWriter& out, Pid pid, Bytes trailer);

}  // namespace reperf
