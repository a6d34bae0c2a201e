#include "capture/run/target.h"

#include <pwd.h>

#include <algorithm>
#include <array>

#include <unistd.h>
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "kernel/machine/mounts.h"
#include "kernel/machine/permissions.h"
#include "kernel/machine/process_search.h"

namespace reperf {
namespace {

Error no_such_task(std::string_view kind, i32 id) {
  return Error(formatted("there is no {} {}", kind, id),
               "Find the id with 'ps -eLf' or 'pgrep NAME'.");
}

/// Returns how many it has removed.
size_t remove_out_of_reach(std::vector<Pid>& pids) {
  return Permissions::current().privileged ? 0 : std::erase_if(pids, is_out_of_reach);
}

}  // namespace

size_t add_found_processes(Target& target, const std::vector<std::string>& patterns) {
  if (patterns.empty() && !target.with_descendants) return 0;
  for (Pid& pid : target.pids) {
    const auto status = read_task_status(main_thread(pid));
    if (!status) throw no_such_task("process", raw(pid));
    pid = status->pid;
  }
  const auto add = [&](const std::vector<Pid>& found) {
    for (const Pid pid : found) {
      if (std::ranges::find(target.pids, pid) == target.pids.end()) target.pids.push_back(pid);
    }
  };
  for (const std::string& pattern : patterns) {
    const std::vector<Pid> found = find_processes(pattern);
    if (found.empty()) {
      throw Error(formatted("no process has '{}' in its name or command line", printable(pattern)),
                  "Start it first; 'ps -ef' shows what is running.");
    }
    add(found);
  }
  // They are listed now, so that one stays in the target if its parent ends.
  if (target.with_descendants) add(find_descendants(target.pids));
  target.has_found_pids = true;
  std::vector<Pid> reachable = target.pids;
  const size_t left_out = remove_out_of_reach(reachable);
  // With none left, opening them gives the cause and the fix.
  if (reachable.empty()) return 0;
  target.pids = std::move(reachable);
  return left_out;
}

std::vector<Pid> unobserved_descendants(const Target& target) {
  if (target.pids.empty() || target.with_descendants) return {};
  const auto own_start = start_ticks_of(Pid{::getpid()});
  std::vector<Pid> descendants = find_descendants(target.pids);
  std::erase_if(descendants, [&](Pid pid) {
    const auto start = start_ticks_of(pid);
    return !start || start > own_start;
  });
  return descendants;
}

std::vector<Task> current_threads(const Target& target) {
  std::vector<Task> threads;
  const auto add_process = [&](Pid pid) {
    for (const Task thread : list_threads(pid)) threads.push_back(thread);
  };
  for (const Pid pid : target.pids) {
    if (const auto status = read_task_status(main_thread(pid))) add_process(status->pid);
  }
  for (const Tid tid : target.tids) {
    if (const auto status = read_task_status(tid)) threads.push_back({status->pid, tid});
  }
  if (target.with_descendants) {
    std::vector<Pid> descendants = find_descendants(target.pids);
    remove_out_of_reach(descendants);
    for (const Pid pid : descendants) add_process(pid);
  }
  if (target.user || target.every_thread) {
    for (const Pid pid : list_processes()) {
      if (target.every_thread || owner_of(pid) == target.user) add_process(pid);
    }
  }
  std::sort(threads.begin(), threads.end());
  threads.erase(std::unique(threads.begin(), threads.end()), threads.end());
  return threads;
}

std::vector<Task> grid_threads(const Target& target, Pid command) {
  if (target.is_cpu_wide()) return {Task{}};
  if (target.is_command()) return {{command, main_thread(command)}};
  for (const Pid pid : target.pids) {
    if (!target.has_found_pids && !read_task_status(main_thread(pid)))
      throw no_such_task("process", raw(pid));
  }
  for (const Tid tid : target.tids) {
    if (!read_task_status(tid)) throw no_such_task("thread", raw(tid));
  }
  std::vector<Task> threads = current_threads(target);
  if (threads.empty())
    throw Error("the target has no running threads", "Start it first, or name another.");
  return threads;
}

CpuList target_cpus(const Target& target, const Topology& topology) {
  CpuList online = topology.online();
  if (!target.cpus) return online;
  const std::string fix = formatted("The online CPUs are {}.", format_cpu_list(online));
  CpuList usable = intersect(*target.cpus, online);
  if (usable.empty())
    throw Error(formatted("none of the CPUs {} is online", format_cpu_list(*target.cpus)), fix);
  // A range may span gaps and offline CPUs, but one that overshoots the machine is a mistake.
  if (target.cpus->back() > topology.present().back())
    throw Error(formatted("there is no CPU {}", raw(target.cpus->back())), fix);
  return usable;
}

uid_t parse_user(const std::string& name) {
  if (const auto number = parse_integer<uid_t>(name)) return *number;
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 16384> strings{};
  ::getpwnam_r(name.c_str(), &entry, strings.data(), strings.size(), &found);
  if (found == nullptr)
    throw Error(formatted("there is no user '{}'", printable(name)),
                "Give a login name or a numeric id.");
  return found->pw_uid;
}

void assign_cgroups(EventSpecs& events, std::string_view list) {
  const bool one_for_all = list.find(',') == std::string_view::npos;
  for (EventSpec& event : events) event.cgroup = one_for_all ? list : take_until(list, ',');
  if (!one_for_all && !list.empty()) {
    throw Error("there are more cgroups than events",
                "Name one cgroup for each event, or use --for-each-cgroup.");
  }
}

EventSpecs for_each_cgroup(const EventSpecs& events, std::string_view list) {
  const CgroupTree tree;
  std::vector<std::string> done;
  EventSpecs repeated;
  for (const std::string_view pattern : split(list, ",")) {
    for (const std::string& cgroup : tree.expand(pattern)) {
      if (std::find(done.begin(), done.end(), cgroup) != done.end()) continue;
      done.push_back(cgroup);
      for (const EventSpec& event : events) repeated.emplace_back(event).cgroup = cgroup;
    }
  }
  if (done.empty()) throw Error("no cgroup is named", "Give names separated by commas.");
  return repeated;
}

}  // namespace reperf
