#pragma once

#include <span>
#include <string>
#include <vector>
#include "base/types.h"

namespace reperf {

// Both searches leave out this process, and return ids in order.

/// The children of these processes, their children, and so on. The roots are not among them.
std::vector<Pid> find_descendants(std::span<const Pid> roots);

/// The processes whose name or command line matches an extended regular expression.
///
/// Those that started us have the pattern among their arguments, so they match only if it is their
/// very name. Kernel threads count only if nothing else matches. Throws for a bad pattern.
std::vector<Pid> find_processes(const std::string& pattern);

/// Whether the kernel would refuse this user events on that process, as it refuses ptrace.
bool is_out_of_reach(Pid pid);

/// Whether our ids of threads are the kernel's own, which tracepoints hold.
bool is_in_first_pid_namespace();

}  // namespace reperf
