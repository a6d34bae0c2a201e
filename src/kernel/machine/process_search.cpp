#include "kernel/machine/process_search.h"

#include <sys/stat.h>
#include <unistd.h>
#include <algorithm>
#include <cerrno>
#include <map>
#include <set>
#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "base/strings/pattern.h"
#include "kernel/machine/procfs.h"

namespace reperf {
namespace {

struct ListedProcess {
  Pid pid;
  std::string name;
  std::string command_line;
};

std::set<Pid> own_ancestry() {
  std::set<Pid> ancestry;
  for (Pid pid{::getpid()}; raw(pid) > 0 && ancestry.insert(pid).second;) pid = parent_of(pid);
  return ancestry;
}

}  // namespace

std::vector<Pid> find_descendants(std::span<const Pid> roots) {
  std::multimap<Pid, Pid> children;
  for (const Pid pid : list_processes()) {
    if (pid != Pid{::getpid()}) children.emplace(parent_of(pid), pid);
  }
  std::set<Pid> family(roots.begin(), roots.end());
  for (std::vector<Pid> parents(roots.begin(), roots.end()); !parents.empty();) {
    const auto [first, last] = children.equal_range(parents.back());
    parents.pop_back();
    for (auto child = first; child != last; ++child) {
      if (family.insert(child->second).second) parents.push_back(child->second);
    }
  }
  for (const Pid root : roots) family.erase(root);
  return {family.begin(), family.end()};
}

bool is_in_first_pid_namespace() {
  // PROC_PID_INIT_INO.
  constexpr ino_t kFirstNamespace = 0xeffffffc;
  struct stat status {};
  return ::stat("/proc/self/ns/pid", &status) != 0 || status.st_ino == kFirstNamespace;
}

bool is_out_of_reach(Pid pid) {
  char first = 0;
  return ::readlink(formatted("/proc/{}/exe", raw(pid)).c_str(), &first, 1) < 0 && errno == EACCES;
}

std::vector<Pid> find_processes(const std::string& pattern) {
  const std::set<Pid> ancestry = own_ancestry();
  std::vector<ListedProcess> processes;
  // A subshell beside us in a pipeline has the command line of the shell that started both.
  std::set<std::string> own_lines;
  for (const Pid pid : list_processes()) {
    ListedProcess process{pid, read_comm({pid, main_thread(pid)}).value_or(""),
                          read_command_line(pid)};
    if (ancestry.contains(pid) && !process.command_line.empty())
      own_lines.insert(process.command_line);
    if (pid != Pid{::getpid()}) processes.push_back(std::move(process));
  }

  // As an expression, "g++" would match every name with a g.
  const bool is_a_name =
      std::ranges::find(processes, pattern, &ListedProcess::name) != processes.end();
  std::optional<Pattern> expression;
  if (!is_a_name && !pattern.ends_with("++")) expression.emplace(pattern, "^java .*Main");
  const auto fits = [&](const std::string& text) {
    return !text.empty() &&
           (expression ? expression->matches(text) : text.find(pattern) != std::string::npos);
  };
  std::vector<Pid> programs;
  std::vector<Pid> kernel_threads;
  for (const auto& [pid, name, command_line] : processes) {
    const bool matches =
        own_lines.contains(command_line) ? name == pattern : fits(name) || fits(command_line);
    if (!matches) continue;
    const auto status = read_task_status(main_thread(pid));
    // A process goes on after its main thread has ended.
    if (!status || (status->zombie && list_threads(pid).size() <= 1)) continue;
    (command_line.empty() && !status->zombie ? kernel_threads : programs).push_back(pid);
  }
  return programs.empty() ? kernel_threads : programs;
}

}  // namespace reperf
