#pragma once

// Tasks can end at any moment, so everything here may come back empty.

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "format/records/task_records.h"

namespace reperf {

std::vector<Pid> list_processes();
std::vector<Task> list_threads(Pid pid);

/// The user that a process runs as.
std::optional<uid_t> owner_of(Pid pid);

struct TaskStatus {
  Pid pid = Pid::none;
  Pid parent = Pid::none;
  /// It has ended, and waits to be reaped.
  bool zombie = false;
};
std::optional<TaskStatus> read_task_status(Tid tid);

std::optional<std::string> read_comm(Task task);
/// A process's NUL-separated arguments; empty for a kernel thread, a zombie, and the middle of an
/// exec. At most 256 KiB are read.
std::string read_arguments(Pid pid);
/// Those arguments with spaces between them.
std::string as_command_line(std::string arguments);
std::string read_command_line(Pid pid);
/// None if the process is gone.
Pid parent_of(Pid pid);
/// When a process was forked, in clock ticks since the boot.
std::optional<u64> start_ticks_of(Pid pid);

/// The letter of a thread's state, from the start of its /proc/PID/stat; 'X' if there is none.
char state_in_stat(std::string_view stat);

/// The CPU time in nanoseconds of a thread in state R or D: runnable, or in uninterruptible sleep.
/// Nothing for any other state.
std::optional<u64> cpu_time_if_busy(Task task);
/// The stack pointer with which the program started. Above it lie its arguments and environment.
std::optional<Address> stack_start_of(Pid pid);
/// The nanoseconds that a thread has spent in the kernel, as the scheduler's ticks estimate them.
std::optional<u64> system_time_of(Task task);
/// How often a thread has left a CPU, willingly or not.
std::optional<u64> context_switches_of(Tid tid);

/// A line of /proc/PID/maps, without pid and tid. The path points into the line.
std::optional<MmapRecord> parse_maps_line(std::string_view line);

/// The value of "KEY: value" in text such as /proc/cpuinfo's; empty if the key is not there.
std::string_view find_keyed_line(std::string_view text, std::string_view key);

}  // namespace reperf
