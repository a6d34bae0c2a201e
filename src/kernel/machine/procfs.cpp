#include "kernel/machine/procfs.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>

#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

std::vector<i32> numbered_entries(const std::string& directory) {
  std::vector<i32> numbers;
  for (const std::string& name : list_directory(directory)) {
    if (const auto number = parse_integer<i32>(name)) numbers.push_back(*number);
  }
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

/// By its number in proc(5).
std::optional<u64> stat_field(Task task, int number) {
  const std::string line =
      read_file(formatted("/proc/{}/task/{}/stat", raw(task.pid), raw(task.tid))).value_or("");
  // The second is the name, which may hold any character.
  std::string_view fields = std::string_view(line).substr(line.rfind(')') + 1);
  for (int field = 3; field < number; ++field) take_word(fields);
  return parse_integer<u64>(take_word(fields));
}

}  // namespace

std::vector<Pid> list_processes() {
  std::vector<Pid> pids;
  for (const i32 number : numbered_entries("/proc")) pids.push_back(Pid{number});
  return pids;
}

std::vector<Task> list_threads(Pid pid) {
  std::vector<Task> tasks;
  for (const i32 number : numbered_entries(formatted("/proc/{}/task", raw(pid))))
    tasks.push_back({pid, Tid{number}});
  return tasks;
}

std::optional<uid_t> owner_of(Pid pid) {
  // The directory's owner would say root for every process that changed its user.
  const std::string status = read_file(formatted("/proc/{}/status", raw(pid))).value_or("");
  std::string_view ids = find_keyed_line(status, "Uid");
  take_word(ids);
  return parse_integer<uid_t>(take_word(ids));
}

std::optional<TaskStatus> read_task_status(Tid tid) {
  const std::string status = read_file(formatted("/proc/{}/status", raw(tid))).value_or("");
  const auto pid = parse_integer<i32>(find_keyed_line(status, "Tgid"));
  const auto parent = parse_integer<i32>(find_keyed_line(status, "PPid"));
  if (!pid || !parent) return std::nullopt;
  const std::string_view state = find_keyed_line(status, "State");
  return TaskStatus{Pid{*pid}, Pid{*parent}, state.starts_with('Z') || state.starts_with('X')};
}

char state_in_stat(std::string_view stat) {
  // The state follows the name, which may hold any character.
  const size_t name_end = stat.rfind(") ");
  return name_end != std::string_view::npos && name_end + 2 < stat.size() ? stat[name_end + 2]
                                                                          : 'X';
}

std::optional<u64> cpu_time_if_busy(Task task) {
  const std::string directory = formatted("/proc/{}/task/{}", raw(task.pid), raw(task.tid));
  const char state = state_in_stat(read_line(directory + "/stat"));
  if (state != 'R' && state != 'D') return std::nullopt;
  const std::string times = read_line(directory + "/schedstat");
  std::string_view words = times;
  return parse_integer<u64>(take_word(words));
}

std::optional<Address> stack_start_of(Pid pid) {
  constexpr int kStartStack = 28;
  const auto start = stat_field({pid, main_thread(pid)}, kStartStack);
  return start ? std::optional(Address{*start}) : std::nullopt;
}

std::optional<u64> system_time_of(Task task) {
  constexpr int kSystemTime = 15;
  const auto ticks = stat_field(task, kSystemTime);
  if (!ticks) return std::nullopt;
  return *ticks * (kNanosPerSecond / ::sysconf(_SC_CLK_TCK));
}

std::optional<u64> context_switches_of(Tid tid) {
  const std::string status = read_file(formatted("/proc/{}/status", raw(tid))).value_or("");
  const auto willing = parse_integer<u64>(find_keyed_line(status, "voluntary_ctxt_switches"));
  const auto forced = parse_integer<u64>(find_keyed_line(status, "nonvoluntary_ctxt_switches"));
  return willing && forced ? std::optional(*willing + *forced) : std::nullopt;
}

std::optional<std::string> read_comm(Task task) {
  // Read for thousands of threads, so with no more system calls than it takes.
  const UniqueFd fd(::open(formatted("/proc/{}/task/{}/comm", raw(task.pid), raw(task.tid)).c_str(),
                           O_RDONLY | O_CLOEXEC));
  std::array<char, 64> name{};
  const ssize_t length = fd ? ::read(fd.get(), name.data(), name.size()) : -1;
  if (length <= 0) return std::nullopt;
  return std::string(name.data(), length - 1);
}

std::string read_arguments(Pid pid) {
  constexpr size_t kMostBytes = 256 * kKiB;
  const UniqueFd fd(::open(formatted("/proc/{}/cmdline", raw(pid)).c_str(), O_RDONLY | O_CLOEXEC));
  std::string line(4 * kKiB, '\0');
  // One read gives one program's arguments. A second could go on with those of the next.
  ssize_t length = fd ? ::pread(fd.get(), line.data(), line.size(), 0) : -1;
  if (length == std::ssize(line)) {
    line.resize(kMostBytes);
    length = ::pread(fd.get(), line.data(), line.size(), 0);
  }
  line.resize(std::max<ssize_t>(0, length));
  return line;
}

std::string as_command_line(std::string arguments) {
  std::ranges::replace(arguments, '\0', ' ');
  return std::string(trim(arguments));
}

std::string read_command_line(Pid pid) { return as_command_line(read_arguments(pid)); }

Pid parent_of(Pid pid) {
  constexpr int kParent = 4;
  const auto parent = stat_field({pid, main_thread(pid)}, kParent);
  return parent ? Pid{static_cast<i32>(*parent)} : Pid::none;
}

std::optional<u64> start_ticks_of(Pid pid) {
  constexpr int kStartTime = 22;
  return stat_field({pid, main_thread(pid)}, kStartTime);
}

std::optional<MmapRecord> parse_maps_line(std::string_view line) {
  std::string_view range = take_word(line);
  const std::string_view rights = take_word(line);
  const auto start = parse_integer<u64>(take_until(range, '-'), 16);
  const auto end = parse_integer<u64>(range, 16);
  const auto offset = parse_integer<u64>(take_word(line), 16);
  std::string_view device = take_word(line);
  const auto major = parse_integer<u32>(take_until(device, ':'), 16);
  const auto minor = parse_integer<u32>(device, 16);
  const auto inode = parse_integer<u64>(take_word(line));
  if (!start || !end || !offset || !major || !minor || !inode || rights.size() != 4)
    return std::nullopt;
  const auto right = [&](size_t index, u32 bit) { return rights[index] != '-' ? bit : 0; };
  line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
  return MmapRecord{.executable = rights[2] == 'x',
                    .start = Address{*start},
                    .length = *end - *start,
                    .offset = FileOffset{*offset},
                    .file = {*major, *minor, *inode},
                    .protection = right(0, PROT_READ) | right(1, PROT_WRITE) | right(2, PROT_EXEC),
                    .flags = static_cast<u32>(rights[3] == 's' ? MAP_SHARED : MAP_PRIVATE),
                    .path = line.empty() ? "//anon" : line};
}

std::string_view find_keyed_line(std::string_view text, std::string_view key) {
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    if (trim(take_until(line, ':')) == key) return trim(line);
  }
  return {};
}

}  // namespace reperf
