#pragma once

#include <optional>
#include <string>
#include <vector>

#include "format/event_spec.h"
#include "kernel/machine/procfs.h"
#include "kernel/machine/topology.h"

namespace reperf {

/// What to observe, as the user put it.
struct Target {
  /// The threads of these three add up.
  std::vector<Pid> pids;
  std::vector<Tid> tids;
  std::optional<uid_t> user;
  /// The descendants of `pids` belong to the target too.
  bool with_descendants = false;
  /// Some of `pids` were found by `add_found_processes`, so they may have ended or be out of reach.
  bool has_found_pids = false;
  /// Every thread of the machine, each with events of its own.
  bool every_thread = false;

  bool all_cpus = false;
  /// With threads, only their time on these CPUs counts.
  std::optional<CpuList> cpus;

  /// Whether threads and children that start later are followed; unset for the command's default.
  std::optional<bool> inherit;

  /// Observed if nothing else is named; otherwise it only times the run.
  std::vector<std::string> command;
  /// The command's environment is to make managed runtimes announce their code.
  bool sets_up_runtimes = false;

  [[nodiscard]] bool names_tasks() const {
    return !pids.empty() || !tids.empty() || user || every_thread;
  }
  [[nodiscard]] bool is_cpu_wide() const { return !names_tasks() && (all_cpus || cpus); }
  [[nodiscard]] bool is_command() const { return !names_tasks() && !is_cpu_wide(); }
  /// Whether sampling events pass to new threads and children. Threads that are named one by one
  /// mean just those, as in perf.
  [[nodiscard]] bool samples_new_tasks() const {
    return inherit.value_or(tids.empty()) && !is_cpu_wide();
  }
  /// Whether the threads were chosen wholesale, so that some may be out of this user's reach.
  [[nodiscard]] bool has_optional_threads() const { return user || every_thread || has_found_pids; }
};

/// Adds to `pids` the processes that match the patterns, and then the descendants if the target
/// wants them. Throws if a pattern matches nothing, or a process that was named does not exist.
/// Those that this user may not observe are left out, and their number is returned.
size_t add_found_processes(Target& target, const std::vector<std::string>& patterns);

/// The descendants of `pids` that are not observed, since they were born before this process.
std::vector<Pid> unobserved_descendants(const Target& target);

/// The target's threads at this moment, in order, each once. It may be empty.
std::vector<Task> current_threads(const Target& target);

/// The threads of a grid for the target; `command` is the process that runs its command, if any.
/// Throws if a process or thread that was named does not exist.
std::vector<Task> grid_threads(const Target& target, Pid command);

/// The chosen CPUs that are online. Throws if none is, or if one does not exist.
CpuList target_cpus(const Target& target, const Topology& topology);

uid_t parse_user(const std::string& name);

/// Gives each event its cgroup: one for all, or one each in order, where an empty name means none.
void assign_cgroups(EventSpecs& events, std::string_view list);

/// Repeats the events for each cgroup that the names or regular expressions match.
EventSpecs for_each_cgroup(const EventSpecs& events, std::string_view list);

}  // namespace reperf
