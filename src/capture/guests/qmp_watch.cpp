#include "capture/guests/qmp_watch.h"

#include <unistd.h>

#include <algorithm>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "capture/guests/qmp_client.h"
#include "kernel/kvm/kvm_statistics.h"
#include "kernel/kvm/vm_search.h"
#include "kernel/machine/procfs.h"

namespace reperf {
namespace {

/// After a failure that took time, such as a busy socket's.
constexpr std::chrono::seconds kQmpRetryPause{2};

Pid monitor_behind(const std::string& path, Pid sender, const VmChoice& choice) {
  const std::string fix = formatted("Name its process, as in --qmp PID={}.", printable(path));
  if (choice.empty()) {
    if (sender != Pid::none) return sender;
    throw Error(formatted("the process behind '{}' cannot be seen from here", printable(path)),
                fix);
  }
  std::vector<VmIdentity> vms = running_vms();
  // A QEMU that emulates its guest holds no descriptor of KVM's.
  if (std::string name = read_guest_name(sender);
      !name.empty() && std::ranges::find(vms, sender, &VmIdentity::pid) == vms.end())
    vms.push_back({sender, std::move(name)});
  const std::vector<Pid> pids = choice.resolve(vms, "running");
  if (std::ranges::find(pids, sender) != pids.end()) return sender;
  if (pids.size() > 1)
    throw Error(formatted("several VMs have the name given for '{}'", printable(path)), fix);
  if (!read_task_status(main_thread(pids[0])))
    throw Error(formatted("there is no process {}", raw(pids[0])), fix);
  return pids[0];
}

void add_statistics(VmReading& reading, const QmpClient::ThreadStatistics& statistics) {
  VmCounts sums = VmCounts::zeros();
  for (VcpuReading& vcpu : reading.vcpus) {
    VmCounts counts;
    if (const auto own = statistics.find(vcpu.tid); own != statistics.end()) {
      const auto exists = [&](std::string_view name) { return own->second.contains(name); };
      for (const auto& [counter, name] : choose_statistics(exists))
        counts[counter] = counts[counter].value_or(0) + own->second.find(name)->second;
    }
    vcpu.counts.update(counts);
    sums += counts;
  }
  if (sums.empty()) return;
  using enum CounterGap;
  for (CounterGaps* gaps : {&reading.vm_gaps, &reading.vcpu_gaps}) {
    for (const CounterGap gap :
         {no_descriptor, descriptor_refused, no_debugfs, locked_down, other_pid_namespace})
      gaps->erase(gap);
  }
  if (reading.kvm_sums.empty()) reading.kvm_sums = sums;
}

bool has_directory(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos || ::access(path.substr(0, slash + 1).c_str(), F_OK) == 0;
}

}  // namespace

void QmpWatch::add(std::string_view text) {
  Socket socket;
  // "./a=b" is a path.
  if (text.find('=') < text.find('/'))
    socket.vm.add(take_until(text, '='), VmChoice::Numbers::pids);
  if (text.starts_with("unix:")) text.remove_prefix(text.find(':') + 1);
  if (text.empty() || text.starts_with("tcp:"))
    throw Error("it takes the path of a Unix socket",
                "Write --qmp SOCKET, or --qmp VM=SOCKET with the VM's name or pid.");
  socket.path = text;
  if (std::ranges::find(sockets_, socket.path, &Socket::path) == sockets_.end())
    sockets_.push_back(std::move(socket));
}

void QmpWatch::contact(Socket& socket) {
  QmpClient client(socket.path);
  socket.map = client.memory_map();
  const Pid monitor = monitor_behind(socket.path, client.sender(), socket.vm);
  const auto other = std::ranges::find(sockets_, monitor, &Socket::monitor);
  if (other != sockets_.end() && &*other != &socket) {
    throw Error(formatted("'{}' and '{}' both lead to process {}", printable(other->path),
                          printable(socket.path), raw(monitor)),
                "Name one socket for each VM. Behind a proxy, write --qmp VM=SOCKET.");
  }
  socket.monitor = monitor;
}

std::vector<std::string> QmpWatch::start(bool awaits_command) {
  std::vector<std::string> absent;
  for (Socket& socket : sockets_) {
    try {
      contact(socket);
    } catch (const QmpAbsent& error) {
      if (!awaits_command || !has_directory(socket.path)) throw;
      socket.trouble = Error(error.what(), std::string(error.fix()));
      absent.push_back(socket.path);
    }
  }
  return absent;
}

std::vector<Pid> QmpWatch::find_monitors() {
  std::vector<Pid> monitors;
  for (Socket& socket : sockets_) {
    // A VM that is started again has the same socket.
    const bool runs = socket.monitor != Pid::none && !read_arguments(socket.monitor).empty();
    try {
      if (!runs && Steady::now() >= socket.next_try) contact(socket);
    } catch (const QmpAbsent&) {
      // An earlier trouble says more.
    } catch (const Error& error) {
      socket.trouble = error;
      socket.next_try = Steady::now() + kQmpRetryPause;
    }
    if (socket.monitor != Pid::none) monitors.push_back(socket.monitor);
  }
  return monitors;
}

std::optional<std::string> QmpWatch::ask(Pid monitor) {
  const auto socket = std::ranges::find(sockets_, monitor, &Socket::monitor);
  if (socket == sockets_.end()) return std::nullopt;
  if (socket->map) return std::exchange(socket->map, std::nullopt);
  QmpClient client(socket->path);
  if (socket->vm.empty() && client.sender() != monitor) return std::nullopt;
  return client.memory_map();
}

GuestFileMaker QmpWatch::maker() {
  return {.kind = std::string(kDeviceMapKind),
          .make = [this](Pid monitor) { return ask(monitor); },
          .refreshes = true,
          .find_monitors = [this] { return find_monitors(); }};
}

std::optional<Error> QmpWatch::complete(std::vector<VmReading>& readings) {
  find_monitors();
  std::optional<Error> trouble;
  for (VmReading& reading : readings) {
    const auto socket = std::ranges::find(sockets_, reading.vm.pid, &Socket::monitor);
    const auto lacks_counts = [](const VcpuReading& vcpu) {
      return !vcpu.counts[VmCounter::exits];
    };
    if (socket == sockets_.end() || std::ranges::none_of(reading.vcpus, lacks_counts) ||
        Steady::now() < socket->next_try)
      continue;
    try {
      add_statistics(reading, QmpClient(socket->path).vcpu_statistics());
    } catch (const Error& error) {
      trouble = error;
      socket->next_try = Steady::now() + kQmpRetryPause;
    }
  }
  return trouble;
}

void QmpWatch::check_all_answered() const {
  for (const Socket& socket : sockets_) {
    if (socket.monitor != Pid::none || !socket.trouble) continue;
    throw Error(socket.trouble->what(),
                formatted("All else was captured, but no names of that VM's devices. {}",
                          socket.trouble->fix()));
  }
}

}  // namespace reperf
