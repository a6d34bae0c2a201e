#pragma once

// Records for what existed before the recording began, which the kernel will never report.
// Each takes the trailer to end its records with.

#include <chrono>
#include <string>
#include <vector>

#include "format/files/features/features.h"
#include "format/records/samples/wall_samples.h"
#include "format/records/task_records.h"
#include "kernel/machine/procfs.h"
#include "kernel/machine/running_kernel.h"
#include "symbols/guests/guest_files.h"

namespace reperf {

/// The kernel, its modules and the BPF programs that are loaded.
void describe_kernel(ByteWriter& out, const std::vector<KernelModule>& modules, bool with_bpf,
                     Bytes trailer);

/// The same for guests, as far as the user's files describe them, and their build ids.
void describe_guests(ByteWriter& out, Features& features, const GuestOptions& options,
                     Bytes trailer);

void describe_cgroups(ByteWriter& out, Bytes trailer);

/// Gives the address of a mark its name, as a symbol of the kernel.
void describe_mark(ByteWriter& out, Mark mark, Bytes trailer);

struct TaskDetails {
  bool code_mappings = true;
  bool data_mappings = false;
  bool namespaces = false;
  /// Mappings of code carry build ids.
  bool build_ids = false;
  /// False for threads that the recording has announced already.
  bool forks = true;
  std::optional<std::chrono::milliseconds> maps_timeout;
};

/// The names and details of threads, which must be in order. Those that have ended
/// meanwhile are left out. Returns the number of processes whose mappings the timeout cut short.
size_t describe_threads(ByteWriter& out, const std::vector<Task>& threads,
                        const TaskDetails& details, unsigned jobs, Bytes trailer);

/// A held command needs only a name: the kernel reports the rest when it executes.
void describe_held_command(ByteWriter& out, Pid pid, Bytes trailer);

}  // namespace reperf
