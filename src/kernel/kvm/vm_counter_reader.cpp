#include "kernel/kvm/vm_counter_reader.h"

#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "base/shortage.h"
#include "kernel/kvm/vm_search.h"
#include "kernel/machine/procfs.h"

namespace reperf {
namespace {

Pid process_of_thread(Tid tid) {
  const auto status = raw(tid) > 0 ? read_task_status(tid) : std::nullopt;
  return status ? status->pid : Pid::none;
}

Pid owner_of_folder(const VmFolder& folder) {
  // The creator comes last, since it may have ended and its id been given to another.
  for (const VcpuThread& vcpu : folder.vcpus()) {
    if (const Pid pid = process_of_thread(vcpu.tid); pid != Pid::none) return pid;
  }
  return process_of_thread(folder.name().creator());
}

}  // namespace

VmCounterReader::VmCounterReader(Filter wanted)
    : wanted_(std::move(wanted)), ends_(::epoll_create1(EPOLL_CLOEXEC)) {
  if (!ends_) throw_system_error("cannot watch VMs", errno);
}

std::vector<VmReading> VmCounterReader::read() {
  release_ended();
  // First, since a VM that only we keep alive still has its folder.
  for (auto& [pid, monitor] : monitors_) {
    if (auto reading = monitor.release_closed()) remains_[pid] = std::move(*reading);
  }
  follow_folders();
  if (!has_debugfs() || !unclaimed_folders_.empty()) search_processes();

  // A running VM replaces the remains of one that had its pid.
  std::map<Pid, VmReading> by_pid = std::exchange(remains_, {});
  for (auto& [pid, monitor] : monitors_) {
    if (auto reading = monitor.read()) by_pid[pid] = std::move(*reading);
  }
  std::erase_if(monitors_, [](const auto& entry) { return entry.second.is_vacant(); });
  std::vector<VmReading> readings;
  readings.reserve(by_pid.size());
  for (auto& [pid, reading] : by_pid) readings.push_back(std::move(reading));
  return readings;
}

void VmCounterReader::release_ended() {
  epoll_event ended{};
  while (::epoll_wait(ends_.get(), &ended, 1, 0) == 1) {
    const auto monitor = monitors_.find(Pid{static_cast<i32>(ended.data.u32)});
    if (monitor == monitors_.end()) continue;
    if (auto reading = monitor->second.read_remains())
      remains_[monitor->first] = std::move(*reading);
    monitors_.erase(monitor);
  }
}

void VmCounterReader::follow_folders() {
  std::vector<VmFolderName> folders = debugfs_.list();
  std::ranges::sort(folders);
  if (folders == known_folders_ && unclaimed_folders_.empty()) return;
  for (auto& [pid, monitor] : monitors_) monitor.keep_folders(folders);

  const std::vector<VmFolderName> retried = std::exchange(unclaimed_folders_, {});
  for (const VmFolderName& name : folders) {
    if (std::ranges::binary_search(known_folders_, name) &&
        !std::ranges::binary_search(retried, name))
      continue;
    std::optional<VmFolder> folder = debugfs_.open(name);
    if (!folder) continue;
    if (const Pid owner = owner_of_folder(*folder); owner == Pid::none) {
      unclaimed_folders_.push_back(name);
    } else if (WatchedMonitor* monitor = watch(owner)) {
      monitor->add_folder(std::move(*folder));
    }
  }
  known_folders_ = std::move(folders);
}

void VmCounterReader::search_processes() {
  std::map<Pid, Backoff> others;
  for (const Pid pid : list_processes()) {
    if (monitors_.contains(pid)) continue;
    Backoff next_look = other_processes_[pid];
    if (!next_look.is_due() || !wanted_(pid) || !holds_vm(pid) || watch(pid) == nullptr)
      others[pid] = next_look;
  }
  other_processes_ = std::move(others);
}

WatchedMonitor* VmCounterReader::watch(Pid pid) {
  if (const auto known = monitors_.find(pid); known != monitors_.end()) return &known->second;
  if (!wanted_(pid)) return nullptr;
  UniqueFd process(static_cast<int>(::syscall(SYS_pidfd_open, raw(pid), 0)));
  if (!process && (errno == ENOSYS || errno == EPERM)) {
    throw system_error("cannot watch a VM's process with pidfd_open", errno,
                       "It needs Linux 5.3, and no seccomp filter that forbids it.");
  }
  if (!process && Shortage::is(errno)) throw Shortage("cannot watch a VM", errno);
  if (!process) return nullptr;
  epoll_event end{.events = EPOLLIN | EPOLLONESHOT, .data = {.u32 = static_cast<u32>(raw(pid))}};
  if (::epoll_ctl(ends_.get(), EPOLL_CTL_ADD, process.get(), &end) != 0)
    throw_system_error("cannot watch a VM", errno);
  return &monitors_.try_emplace(pid, pid, std::move(process), ++last_serial_, debugfs_.obstacle())
              .first->second;
}

}  // namespace reperf
