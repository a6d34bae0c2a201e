#pragma once

#include <optional>
#include <string>
#include <vector>
#include "base/types.h"

namespace reperf {

class Session;

/// Where a recording's CPU times come from.
enum class CpuTimeSource : u8 { unknown, samples, context_switches, wall_clock };

/// What is left of one mapping of a process.
struct TaskMapping {
  Address start{};
  Address end{};
  u64 offset = 0;
  /// PROT_READ and its kin.
  u32 protection = 0;
  bool is_shared = false;
  u64 inode = 0;
  /// Safe to print.
  std::string path;
};

/// One thread's life, as far as a recording shows it. Times are in nanoseconds.
struct TaskRow {
  Task task;
  /// For a main thread, the parent process; for any other, its own process.
  Pid parent = Pid::none;
  u32 depth = 0;
  /// The last ones. The command line is empty if it is unknown.
  std::string comm;
  std::string command_line;
  /// A main thread's lasts until its whole process has ended. Unset if records have no times.
  std::optional<u64> elapsed;
  /// False if it lived before or after the recording too.
  bool is_whole_life = false;
  u64 thread_cpu = 0;
  /// With the other threads of its process; and with all descendants too. For main threads only.
  u64 process_cpu = 0;
  u64 tree_cpu = 0;
  /// On request, those that it had last, by address.
  std::vector<TaskMapping> mappings;

  [[nodiscard]] bool is_main() const { return task.tid == main_thread(task.pid); }
};

struct TaskTree {
  /// Each process is followed by its threads and then by its children, oldest first. An id that
  /// was used again has a row for each use.
  std::vector<TaskRow> rows;
  CpuTimeSource cpu_source = CpuTimeSource::unknown;
  /// The event whose samples the CPU times are estimated from.
  std::string cpu_event;
};

/// Reads the session.
TaskTree build_task_tree(Session& session, bool lists_mappings = false);

}  // namespace reperf
