#include "kernel/kvm/vm_search.h"

#include <dirent.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <functional>
#include <memory>

#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "kernel/machine/procfs.h"

namespace reperf {
namespace {

constexpr std::string_view kVmLink = "anon_inode:kvm-vm";
constexpr std::string_view kVcpuLinkPrefix = "anon_inode:kvm-vcpu:";
/// A monitor makes its VM early, and gets the lowest free descriptor for it.
constexpr size_t kMostDescriptorsSearched = 512;
/// KVM_RUN, on every architecture but powerpc, mips and sparc, which set a bit for the direction.
constexpr u64 kKvmRunRequest = 0xae80;
constexpr u64 kRequestWithoutDirection = 0x1fff'ffff;

/// Calls `visit` with each descriptor and what it leads to, lowest first, until that returns false.
void visit_descriptors(Pid pid, const std::function<bool(int, std::string_view)>& visit) {
  const auto close = [](DIR* directory) { ::closedir(directory); };
  const std::unique_ptr<DIR, decltype(close)> directory(
      ::opendir(formatted("/proc/{}/fd", raw(pid)).c_str()), close);
  if (!directory) return;
  std::array<char, 64> link{};
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream.
  while (const dirent* entry = ::readdir(directory.get())) {
    const auto fd = parse_integer<int>(entry->d_name);
    if (!fd) continue;
    const ssize_t length =
        ::readlinkat(::dirfd(directory.get()), entry->d_name, link.data(), link.size());
    if (!visit(*fd, {link.data(), static_cast<size_t>(std::max<ssize_t>(0, length))})) return;
  }
}

/// A vCPU cannot be run without its shared page.
bool maps_a_vcpu(Pid pid) {
  const std::string maps = read_file(formatted("/proc/{}/maps", raw(pid))).value_or("");
  return maps.find("  anon_inode:kvm-vcpu") != std::string::npos;
}

/// The descriptor on which a sleeping thread has called KVM_RUN.
std::optional<int> descriptor_being_run(Task thread) {
  const std::string line =
      read_line(formatted("/proc/{}/task/{}/syscall", raw(thread.pid), raw(thread.tid)));
  // The last word is the program counter. KVM's own workers have none, and show the call of the
  // vCPU that started them.
  if (line.ends_with(" 0x0")) return std::nullopt;
  std::string_view words = line;
  const auto call = parse_number(take_word(words));
  const auto fd = parse_number(take_word(words));
  const auto request = parse_number(take_word(words));
  if (call != u64{SYS_ioctl} || !fd || !request ||
      (*request & kRequestWithoutDirection) != kKvmRunRequest)
    return std::nullopt;
  return static_cast<int>(*fd);
}

/// The value of the last `OPTION VALUE` or `OPTION=VALUE`.
std::string_view value_of_argument(std::string_view arguments, std::string_view option) {
  std::string_view value;
  while (!arguments.empty()) {
    const std::string_view word = take_until(arguments, '\0');
    if (word == option) value = take_until(arguments, '\0');
    if (word.starts_with(option) && word.substr(option.size()).starts_with('='))
      value = word.substr(option.size() + 1);
  }
  return value;
}

/// In a list such as "a,key=b", the value of the key, or else a first item that has no key. A
/// doubled comma stands for itself.
std::string setting_in(std::string_view list, std::string_view key) {
  std::vector<std::string> settings(1);
  for (; !list.empty(); list.remove_prefix(1)) {
    if (list[0] == ',' && !list.starts_with(",,")) {
      settings.emplace_back();
      continue;
    }
    if (list[0] == ',') list.remove_prefix(1);
    settings.back() += list[0];
  }
  for (const std::string& setting : settings) {
    if (setting.starts_with(key)) return setting.substr(key.size());
  }
  return settings[0].find('=') == std::string::npos ? settings[0] : "";
}

std::string whole_guest_name(std::string_view program, std::string_view arguments) {
  const auto value = [&](std::string_view option) { return value_of_argument(arguments, option); };
  if (program.starts_with("firecracker")) return std::string(value("--id"));
  if (program.starts_with("crosvm") || program.starts_with("lkvm"))
    return std::string(value("--name"));
  if (program.starts_with("cloud-hypervisor")) {
    // It has no names, but each VM has a socket of its own.
    const std::string socket = setting_in(value("--api-socket"), "path=");
    return std::string(base_name(socket).substr(0, base_name(socket).rfind(".sock")));
  }
  for (const std::string_view option : {"-name", "--name"}) {
    if (std::string name = setting_in(value(option), "guest="); !name.empty()) return name;
  }
  // Proxmox's number of the VM.
  return program == "kvm" ? std::string(value("-id")) : "";
}

}  // namespace

bool has_kvm() {
  return ::access("/sys/class/misc/kvm", F_OK) == 0 || ::access("/dev/kvm", F_OK) == 0;
}

bool holds_vm(Pid pid) {
  bool found = false;
  size_t searched = 0;
  visit_descriptors(pid, [&](int, std::string_view link) {
    found = link == kVmLink || link.starts_with(kVcpuLinkPrefix);
    return !found && ++searched < kMostDescriptorsSearched;
  });
  return found || (searched == kMostDescriptorsSearched && maps_a_vcpu(pid));
}

std::map<int, VcpuId> vcpu_descriptors(Pid monitor) {
  return numbered_descriptors(monitor, kVcpuLinkPrefix);
}

std::map<int, VcpuId> numbered_descriptors(Pid monitor, std::string_view prefix) {
  std::map<int, VcpuId> vcpus;
  visit_descriptors(monitor, [&](int fd, std::string_view link) {
    if (!link.starts_with(prefix)) return true;
    if (const auto number = parse_integer<u32>(link.substr(prefix.size())))
      vcpus[fd] = VcpuId{*number};
    return true;
  });
  return vcpus;
}

std::vector<VcpuThread> find_vcpu_threads(Pid monitor, const std::map<int, VcpuId>& descriptors) {
  if (descriptors.empty()) return {};
  std::vector<VcpuThread> found;
  for (const Task thread : list_threads(monitor)) {
    const auto vcpu = descriptors.find(descriptor_being_run(thread).value_or(-1));
    if (vcpu != descriptors.end()) found.push_back({thread.tid, vcpu->second});
  }
  return found;
}

std::vector<VmIdentity> running_vms() {
  std::vector<VmIdentity> vms;
  if (!has_kvm()) return vms;
  for (const Pid pid : list_processes()) {
    if (holds_vm(pid)) vms.push_back({pid, read_guest_name(pid)});
  }
  return vms;
}

std::string read_guest_name(Pid monitor) { return guest_name_in(read_arguments(monitor)); }

std::string guest_name_in(std::string_view command_line) {
  const std::string_view program = base_name(take_until(command_line, '\0'));
  return whole_guest_name(program, command_line).substr(0, kLongestVmName);
}

}  // namespace reperf
