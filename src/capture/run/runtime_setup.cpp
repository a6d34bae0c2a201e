#include "capture/run/runtime_setup.h"

#include <fcntl.h>
#include <unistd.h>
#include <array>
#include <filesystem>
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "capture/names/mapped_file.h"
#include "kernel/machine/procfs.h"
#include "symbols/finding/jit_map_file.h"

namespace reperf {
namespace {

struct RuntimeSetting {
  Runtime runtime;
  std::string_view language;
  const char* variable;
  std::string_view value;
  /// Any of these in the arguments or the environment shows that the user has made a choice.
  std::array<std::string_view, 4> own_choices;
};

// Up to node 22, only this form of --perf-basic-prof writes no isolate-*.log. In .NET, 3 asks for
// the map without the larger jitdump.
constexpr auto kRuntimeSettings = std::to_array<RuntimeSetting>({
    {Runtime::python,
     "Python",
     "PYTHONPERFSUPPORT",
     "1",
     {"PYTHONPERFSUPPORT=", "PYTHON_PERF_JIT_SUPPORT=", "-X perf", "-Xperf"}},
    {Runtime::node,
     "node",
     "NODE_OPTIONS",
     "--perf-basic-prof-only-functions --interpreted-frames-native-stack",
     {"perf-basic-prof", "perf_basic_prof", "perf-prof", "perf_prof"}},
    {Runtime::dotnet,
     ".NET",
     "DOTNET_PerfMapEnabled",
     "3",
     {"DOTNET_PerfMapEnabled=", "COMPlus_PerfMapEnabled="}},
});

bool shows_own_choice(std::string_view text, const RuntimeSetting& setting) {
  return std::any_of(setting.own_choices.begin(), setting.own_choices.end(),
                     [&](std::string_view choice) {
                       return !choice.empty() && text.find(choice) != std::string_view::npos;
                     });
}

std::string read_words_of(Pid pid, std::string_view file) {
  std::string words = read_file(formatted("/proc/{}/{}", raw(pid), file)).value_or("");
  std::replace(words.begin(), words.end(), '\0', ' ');
  return words;
}

bool is_running(Pid pid) {
  const auto status = read_task_status(main_thread(pid));
  return status && !status->zombie;
}

UniqueFd open_own_tmp() { return UniqueFd(::open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC)); }

bool is_pythons_map(int directory, const std::string& name, const struct stat& status) {
  std::array<char, 64> start{};
  const UniqueFd fd = open_jit_map(directory, name, status);
  return fd &&
         std::string_view(start.data(), read_at(fd.get(), FileOffset{0}, start)).find(" py::") !=
             std::string_view::npos;
}

}  // namespace

std::vector<std::string> RuntimeSetup::prepare(const Target& target) {
  target_ = target;
  // Files are stamped by this clock.
  ::clock_gettime(CLOCK_REALTIME_COARSE, &started_);
  std::vector<std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable)
    variables.emplace_back(*variable);
  if (!target.sets_up_runtimes || target.command.empty() || target.names_tasks()) return variables;

  const std::string users_words = join(target.command, " ") + ' ' + join(variables, " ");
  for (const RuntimeSetting& setting : kRuntimeSettings) {
    if (shows_own_choice(users_words, setting)) continue;
    // Node 23 and later would print the log that they cannot create.
    if (setting.runtime == Runtime::node && ::access(".", W_OK) != 0) continue;
    const std::string start = formatted("{}=", setting.variable);
    const std::string earlier = environment(setting.variable);
    std::erase_if(variables,
                  [&](const std::string& variable) { return variable.starts_with(start); });
    variables.push_back(
        formatted("{}{}{}{}", start, earlier, earlier.empty() ? "" : " ", setting.value));
    prepared_.insert(setting.runtime);
  }
  return variables;
}

bool RuntimeSetup::is_descendant(Pid pid) const {
  return target_.is_command() || descendants_.contains(pid);
}

void RuntimeSetup::inspect(const Record& record) {
  if (record.type == RecordType::fork) {
    inspect_fork(decode_task(record));
  } else if (record.type == RecordType::comm) {
    const CommRecord comm = decode_comm(record);
    const auto known = processes_.find(comm.pid);
    if (known != processes_.end() && comm.exec) known->second.is_replaced = true;
  } else if (record.type == RecordType::mmap || record.type == RecordType::mmap2) {
    const MmapRecord mmap = decode_mmap(record);
    if (const Runtime runtime = runtime_in(mmap.path); runtime != Runtime::none && mmap.executable)
      add_process(mmap.pid, runtime);
    const auto known = processes_.find(mmap.pid);
    if (known != processes_.end() && is_jitdump(mmap.path)) known->second.has_dump = true;
  }
}

void RuntimeSetup::inspect_fork(const TaskRecord& task) {
  if (task.pid == task.parent_pid || task.already_running) return;
  if (!target_.is_command()) {
    descendants_.erase(task.pid);
    if (descendants_.contains(task.parent_pid)) descendants_.insert(task.pid);
  }
  // Of these runtimes, only Python goes on in a child, which writes a map of its own.
  const auto parent = processes_.find(task.parent_pid);
  if (parent == processes_.end() || parent->second.runtime != Runtime::python ||
      !parent->second.is_set_up || parent->second.is_replaced)
    return;
  Process& child = processes_[task.pid] = parent->second;
  child.own_id = own_id_of(task.pid);
}

bool RuntimeSetup::is_set_up(Pid pid, Runtime runtime, std::string_view arguments) const {
  if (!prepared_.contains(runtime) || !is_descendant(pid)) return false;
  const RuntimeSetting& setting =
      *std::find_if(kRuntimeSettings.begin(), kRuntimeSettings.end(),
                    [&](const RuntimeSetting& each) { return each.runtime == runtime; });
  std::string variables = read_words_of(pid, "environ");
  // It has ended already, so all that we know is what it inherited.
  if (variables.empty()) return !shows_own_choice(arguments, setting);
  const std::string ours = runtime == Runtime::node
                               ? std::string(setting.value)
                               : formatted("{}={}", setting.variable, setting.value);
  const size_t at = variables.find(ours);
  return at != std::string::npos &&
         !shows_own_choice(variables.erase(at, ours.size()).append(arguments), setting);
}

void RuntimeSetup::add_process(Pid pid, Runtime runtime) {
  if (!is_descendant(pid) && !target_.names_tasks()) return;
  // A run may last for months. These have left no file for us to remove.
  constexpr size_t kProcessesBetweenSweeps = 1024;
  if ((processes_.size() + 1) % kProcessesBetweenSweeps == 0) {
    std::erase_if(processes_, [](const auto& entry) {
      return !entry.second.is_set_up && !is_running(entry.first);
    });
  }
  Process& process = processes_[pid];
  if (process.runtime == runtime && !process.is_replaced) return;
  const std::string arguments = read_words_of(pid, "cmdline");
  process = {.runtime = runtime,
             .is_set_up = is_set_up(pid, runtime, arguments),
             .owner = owner_of(pid).value_or(0),
             .own_id = own_id_of(pid)};
  // Each takes a descriptor, which the recorder needs more.
  constexpr int kMostHeldDirectories = 512;
  UniqueFd tmp = open_tmp_of(pid);
  if (tmp && !is_reachable("/tmp", tmp.get())) {
    if (tmp.get() > kMostHeldDirectories) tmp.reset();
    process.tmp = std::make_shared<const UniqueFd>(std::move(tmp));
  }
  if (runtime != Runtime::node || !process.is_set_up ||
      arguments.find("--prof") != std::string::npos || arguments.find("--log") != std::string::npos)
    return;
  std::error_code error;
  process.log_directory =
      std::filesystem::read_symlink(formatted("/proc/{}/cwd", raw(pid)), error).string();
  if (error) process.log_directory = ".";
}

void RuntimeSetup::remove_if_ours(int directory, const std::string& name,
                                  const Process& process) const {
  const auto status = jit_map_status(directory, name, process.owner);
  if (!status || (process.is_replaced && !is_pythons_map(directory, name, *status))) return;
  struct statx times {};
  if (::statx(directory, name.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BTIME | STATX_MTIME, &times) != 0)
    return;
  const statx_timestamp& made =
      (times.stx_mask & STATX_BTIME) != 0 ? times.stx_btime : times.stx_mtime;
  if (std::pair<i64, i64>(made.tv_sec, made.tv_nsec) >=
      std::pair<i64, i64>(started_.tv_sec, started_.tv_nsec))
    ::unlinkat(directory, name.c_str(), 0);
}

void RuntimeSetup::remove_node_logs() const {
  std::map<std::string, std::map<Pid, const Process*>> writers;
  for (const auto& [pid, process] : processes_) {
    if (!process.log_directory.empty() && !is_running(pid))
      writers[process.log_directory][process.own_id] = &process;
  }
  for (const auto& [directory, by_id] : writers) {
    for (const std::string& name : list_directory(directory)) {
      // isolate-ADDRESS-PID-v8.log
      const auto parts = split(name, "-");
      if (parts.size() != 4 || parts[0] != "isolate" || parts[3] != "v8.log") continue;
      if (const auto writer = by_id.find(Pid{parse_integer<i32>(parts[2]).value_or(0)});
          writer != by_id.end())
        remove_if_ours(AT_FDCWD, formatted("{}/{}", directory, name), *writer->second);
    }
  }
}

void RuntimeSetup::finish(const Notify& notify) {
  if (processes_.empty()) return;
  const UniqueFd own_tmp = open_own_tmp();
  std::set<Runtime> effective;
  for (auto& [pid, process] : processes_) {
    const int directory = process.tmp ? process.tmp->get() : own_tmp.get();
    const std::string name = formatted("perf-{}.map", raw(process.own_id));
    process.has_map = jit_map_status(directory, name, process.owner).has_value();
    if (!process.is_set_up || !process.has_map) continue;
    effective.insert(process.runtime);
    if (is_running(pid)) continue;
    remove_if_ours(directory, name, process);
    if (process.runtime == Runtime::dotnet)
      remove_if_ours(directory, formatted("perfinfo-{}.map", raw(process.own_id)), process);
  }
  remove_node_logs();
  for (const RuntimeSetting& setting : kRuntimeSettings) {
    if (!effective.contains(setting.runtime)) continue;
    notify(
        formatted("So that {} names its code, the command ran with {}='{}'; --no-runtime-setup "
                  "leaves that out.",
                  setting.language, setting.variable, setting.value));
  }
}

std::vector<std::string> RuntimeSetup::advice() const {
  std::vector<std::string> steps;
  std::set<Runtime> advised;
  for (const auto& [pid, process] : processes_) {
    if (process.has_map || process.has_dump || process.is_set_up || process.is_replaced) continue;
    // Many commands run an old Python on the side, and --no-runtime-setup is a choice.
    const bool was_left_out = process.runtime == Runtime::jvm ||
                              (target_.sets_up_runtimes && process.runtime == Runtime::node);
    if ((target_.names_tasks() || was_left_out) && advised.insert(process.runtime).second)
      steps.push_back(naming_advice(process.runtime, pid));
  }
  return steps;
}

}  // namespace reperf
