#include "kernel/machine/permissions.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "kernel/machine/cpu_id.h"
#include "kernel/machine/procfs.h"
#include "kernel/machine/running_kernel.h"

namespace reperf {
namespace {

/// For the files that are opened along the way, such as the output and those in /proc.
constexpr u64 kSpareDescriptors = 24;

rlimit descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return limit;
}

}  // namespace

Permissions Permissions::current() {
  const std::string status = read_file("/proc/self/status").value_or("");
  const u64 capabilities = parse_integer<u64>(find_keyed_line(status, "CapEff"), 16).value_or(0);
  // Capabilities in a container's user namespace count for nothing here.
  const bool in_first_namespace =
      split(read_line("/proc/self/uid_map"), " ") == split("0 0 4294967295", " ") ||
      !read_file("/proc/self/uid_map");
  const auto has = [&](unsigned capability) {
    return in_first_namespace && ((capabilities >> capability) & 1) != 0;
  };
  return {.paranoid = kernel_setting("perf_event_paranoid"),
          .privileged = has(CAP_PERFMON) || has(CAP_SYS_ADMIN),
          .may_lock_memory = has(CAP_IPC_LOCK),
          .under_seccomp = find_keyed_line(status, "Seccomp") == "2"};
}

std::string fix_for_paranoid_level(i64 level) {
  return formatted("Run as root, or allow it: sudo sysctl kernel.perf_event_paranoid={}", level);
}

std::string fix_for_seccomp() {
  return "In a container, add the capability that its filter asks for: docker run --cap-add "
         "PERFMON (or SYS_ADMIN)";
}

std::string fix_for_missing_pmu() {
  return runs_in_virtual_machine()
             ? "Give the virtual machine one (QEMU: -cpu host,pmu=on), or use cpu-clock."
             : "Use software events such as cpu-clock.";
}

std::string fix_for_locked_memory() {
  return "Use a smaller -m, or allow more: ulimit -l unlimited, or sudo sysctl "
         "kernel.perf_event_mlock_kb=4096";
}

std::string fix_for_hidden_addresses() {
  return "Run as root, or show them: sudo sysctl kernel.kptr_restrict=0 "
         "kernel.perf_event_paranoid=1";
}

KernelVersion running_kernel_version() {
  const std::string release = system_names().release;
  std::string_view rest = release;
  const auto major = parse_integer<u32>(take_until(rest, '.'));
  const auto minor = parse_integer<u32>(rest.substr(0, rest.find_first_not_of("0123456789")));
  return {major.value_or(0), minor.value_or(0)};
}

std::optional<u64> lockable_memory(const Permissions& permissions, u64 cpus) {
  rlimit limit{};
  ::getrlimit(RLIMIT_MEMLOCK, &limit);
  if (permissions.may_lock_memory || permissions.paranoid == -1 || limit.rlim_cur == RLIM_INFINITY)
    return std::nullopt;
  return kernel_setting("perf_event_mlock_kb").value_or(0) * kKiB * cpus + limit.rlim_cur;
}

u64 raise_descriptor_limit(u64 wanted) {
  rlimit limit = descriptor_limit();
  const rlimit beyond{wanted, wanted};
  if (wanted > limit.rlim_max && ::setrlimit(RLIMIT_NOFILE, &beyond) == 0) return wanted;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
  return descriptor_limit().rlim_cur;
}

Error descriptor_shortage(u64 needed) {
  const u64 rounded = round_up(needed, 1024);
  const bool beyond_kernel =
      rounded > static_cast<u64>(kernel_setting("nr_open", "fs").value_or(1 << 20));
  return Error(
      formatted(
          "this needs {} file descriptors, one per event, CPU and thread, but the hard limit is {}",
          needed, descriptor_limit().rlim_max),
      formatted("Raise it with '{}sudo prlimit --nofile={} --pid $$', or watch fewer threads, CPUs "
                "or events; "
                "'record --per-thread' needs none per CPU.",
                beyond_kernel ? formatted("sudo sysctl fs.nr_open={}; ", rounded) : "", rounded));
}

u64 count_open_descriptors() {
  try {
    return list_directory("/proc/self/fd").size();
  } catch (const Error&) {
    // There is not even one left to count them with.
    return descriptor_limit().rlim_cur;
  }
}

void reserve_descriptors(size_t count) {
  // A process's descriptor table starts with room for 64, so a few need no growing.
  if (count <= kSpareDescriptors) return;
  const u64 needed = count_open_descriptors() + count + kSpareDescriptors;
  if (needed > descriptor_limit().rlim_cur && needed > raise_descriptor_limit(needed))
    throw descriptor_shortage(needed);
  // Taking the highest descriptor makes the kernel grow the table in one step.
  const UniqueFd any(::open("/", O_PATH | O_CLOEXEC));
  const UniqueFd highest(::fcntl(any.get(), F_DUPFD_CLOEXEC, needed - 1));
}

}  // namespace reperf
