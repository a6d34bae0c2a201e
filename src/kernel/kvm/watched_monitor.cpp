#include "kernel/kvm/watched_monitor.h"

#include <fcntl.h>

#include <algorithm>

#include "base/shortage.h"
#include "base/strings/formatted.h"
#include "format/records/guests/vcpu_names.h"
#include "kernel/kvm/vm_search.h"
#include "kernel/machine/permissions.h"
#include "kernel/machine/procfs.h"

namespace reperf {
namespace {

/// Before this, a statistics descriptor did not keep its VM alive, and so could read freed memory.
constexpr KernelVersion kStatisticsOutliveMonitor{6, 5};

VmIdentity identify_monitor(Pid pid) {
  if (std::string name = read_guest_name(pid); !name.empty()) return {pid, std::move(name)};
  return {pid, read_comm({pid, main_thread(pid)}).value_or(""), true};
}

/// A forked child has its parent's descriptors, but cannot use them.
bool are_inherited(Pid pid, const std::map<int, VcpuId>& descriptors) {
  if (descriptors.empty()) return false;
  const int fd = descriptors.begin()->first;
  return is_same_file(pid, fd, parent_of(pid), fd).value_or(false);
}

bool lacks_kvm_counter(const VmCounts& counts) {
  return std::ranges::any_of(
      kVmCounters, [&](VmCounter counter) { return is_kept_by_kvm(counter) && !counts[counter]; });
}

}  // namespace

WatchedMonitor::WatchedMonitor(Pid pid, UniqueFd process, u64 serial,
                               std::optional<CounterGap> debugfs_obstacle)
    : identity_(identify_monitor(pid)),
      process_(std::move(process)),
      serial_(serial),
      debugfs_obstacle_(debugfs_obstacle),
      statistics_(pid, process_.get()) {
  thread_folder_.reset(::open(formatted("/proc/{}/task", raw(pid)).c_str(), O_PATH | O_CLOEXEC));
  if (!thread_folder_ && Shortage::is(errno)) throw Shortage("cannot watch a VM", errno);
}

std::optional<VmReading> WatchedMonitor::release_closed() {
  if (!statistics_.has_orphans()) return std::nullopt;
  std::optional<VmReading> remains = read_remains();
  statistics_.close_orphans();
  note_end_of_vm();
  return remains;
}

void WatchedMonitor::add_folder(VmFolder folder) {
  folders_.push_back(std::move(folder));
  next_search_.restart();
}

void WatchedMonitor::keep_folders(const std::vector<VmFolderName>& existing) {
  const auto is_gone = [&](const VmFolder& folder) {
    return !std::ranges::binary_search(existing, folder.name());
  };
  if (std::erase_if(folders_, is_gone) > 0) note_end_of_vm();
}

void WatchedMonitor::note_end_of_vm() {
  ++generation_;
  next_search_.restart();
}

u64 WatchedMonitor::sign_of_vcpus() const {
  u64 vcpus = 0;
  for (const VmFolder& folder : folders_) vcpus += folder.vcpu_count();
  // Otherwise the number of threads must do, which is that of the folder's links.
  struct stat threads {};
  if (vcpus > 0 || ::fstat(thread_folder_.get(), &threads) != 0) return vcpus;
  return ~u64{threads.st_nlink};
}

void WatchedMonitor::search() {
  std::map<int, VcpuId> descriptors = vcpu_descriptors(identity_.pid);
  if (folders_.empty() && are_inherited(identity_.pid, descriptors)) descriptors.clear();
  std::vector<VcpuThread> listed;
  for (const VmFolder& folder : folders_) {
    for (const VcpuThread& vcpu : folder.vcpus()) listed.push_back(vcpu);
  }

  std::map<VcpuId, size_t> counts;
  for (const auto& [fd, vcpu] : descriptors) ++counts[vcpu];
  // Without CAP_SYS_PTRACE, debugfs may be all that we see. But it also lists a VM that is ending.
  saw_descriptors_ = saw_descriptors_ || !descriptors.empty();
  if (!saw_descriptors_) {
    for (const VcpuThread& vcpu : listed) ++counts[vcpu.vcpu];
  }
  std::erase_if(vcpus_, [&](const auto& entry) { return !counts.contains(entry.first); });
  for (const auto& [number, count] : counts) {
    vcpus_[number].count = count;
    vcpus_[number].unstarted = std::ranges::count(listed, VcpuThread{Tid{0}, number});
  }

  find_threads(descriptors, listed);
  statistics_.borrow(counts);
  const auto lacks_thread = [](const auto& entry) { return entry.second.lacks_thread(); };
  // A monitor has set a vCPU up by the time it runs it.
  if (!vcpus_.empty() && std::ranges::none_of(vcpus_, lacks_thread))
    next_search_.relax(identity_.pid);
}

void WatchedMonitor::find_threads(const std::map<int, VcpuId>& descriptors,
                                  const std::vector<VcpuThread>& listed) {
  const Pid pid = identity_.pid;
  const auto any_vcpu = [&](const auto& condition) {
    return std::ranges::any_of(vcpus_, [&](const auto& entry) { return condition(entry.second); });
  };
  const auto any_lacks_thread = [&] { return any_vcpu(std::mem_fn(&Vcpu::lacks_thread)); };
  const auto adopt = [&](VcpuThread thread) {
    const auto vcpu = vcpus_.find(thread.vcpu);
    if (raw(thread.tid) > 0 && vcpu != vcpus_.end() && vcpu->second.lacks_thread() &&
        !any_vcpu([&](const Vcpu& other) { return other.times.has_thread(thread.tid); }))
      vcpu->second.times.add_thread({pid, thread.tid});
  };

  std::ranges::for_each(listed, adopt);
  if (!any_lacks_thread()) return;
  for (const Task thread : list_threads(pid)) {
    if (const auto vcpu = vcpu_in_thread_name(read_comm(thread).value_or("")))
      adopt({thread.tid, *vcpu});
  }
  if (any_lacks_thread()) std::ranges::for_each(find_vcpu_threads(pid, descriptors), adopt);
}

std::optional<VmReading> WatchedMonitor::read() {
  if (const u64 sign = sign_of_vcpus(); std::exchange(last_sign_, sign) != sign)
    next_search_.restart();
  if (next_search_.is_due()) search();
  if (vcpus_.empty()) return std::nullopt;

  VmReading reading{.vm = identity_, .serial = serial_, .generation = generation_};
  reading.vcpus.reserve(vcpus_.size());
  for (auto& [number, vcpu] : vcpus_) {
    const VmCounts times = read_times(vcpu, reading.vm_gaps);
    reading.vcpus.push_back({number, vcpu.times.thread(), times});
  }
  reading.vcpu_gaps = reading.vm_gaps;
  if (!read_statistics(reading)) read_folders(reading);
  if (!reading.kvm_sums.empty() && lacks_kvm_counter(reading.kvm_sums)) {
    reading.vm_gaps.insert(CounterGap::not_counted);
    reading.vcpu_gaps.insert(CounterGap::not_counted);
  }
  return reading;
}

std::optional<VmReading> WatchedMonitor::read_remains() {
  if (vcpus_.empty() || running_kernel_version() < kStatisticsOutliveMonitor) return std::nullopt;
  VmReading reading{.vm = identity_, .serial = serial_, .generation = generation_};
  for (const auto& [number, vcpu] : vcpus_) reading.vcpus.push_back({.vcpu = number});
  return read_statistics(reading) ? std::optional(reading) : std::nullopt;
}

VmCounts WatchedMonitor::read_times(Vcpu& vcpu, CounterGaps& gaps) {
  const size_t threads_before = vcpu.times.thread_count();
  const VmCounts times = vcpu.times.read();
  if (vcpu.times.thread_count() < threads_before) {
    // Its last counts went with the thread. It may be plugged in again, with a new one.
    next_search_.restart();
    return {};
  }
  if (!vcpu.times.ever_had_thread() && vcpu.unstarted < vcpu.count) {
    gaps.insert(CounterGap::unknown_thread);
    return {};
  }
  if (!times[VmCounter::run_ns]) gaps.insert(CounterGap::no_schedstat);
  return times;
}

bool WatchedMonitor::read_statistics(VmReading& reading) {
  reading.kvm_sums = VmCounts::zeros();
  for (VcpuReading& vcpu : reading.vcpus) {
    const VmCounts counts = statistics_.read(vcpu.vcpu, vcpus_.at(vcpu.vcpu).count);
    vcpu.counts.update(counts);
    reading.kvm_sums += counts;
  }
  return !reading.kvm_sums.empty();
}

void WatchedMonitor::read_folders(VmReading& reading) {
  const CounterGap descriptor_gap = statistics_.was_refused() || !saw_descriptors_
                                        ? CounterGap::descriptor_refused
                                        : CounterGap::no_descriptor;
  reading.kvm_sums = folders_.empty() ? VmCounts() : VmCounts::zeros();
  for (VmFolder& folder : folders_) reading.kvm_sums += folder.read();

  if (reading.kvm_sums.empty()) {
    const bool locked_down = std::ranges::any_of(folders_, &VmFolder::is_locked_down);
    const auto obstacle = locked_down ? CounterGap::locked_down : debugfs_obstacle_;
    // With no obstacle, the VM has just ended.
    if (!obstacle) return;
    reading.vm_gaps.insert({descriptor_gap, *obstacle});
    reading.vcpu_gaps.insert({descriptor_gap, *obstacle});
  } else if (reading.vcpus.size() == 1) {
    reading.vcpus[0].counts.update(reading.kvm_sums);
  } else {
    reading.vcpu_gaps.insert(descriptor_gap);
  }
}

}  // namespace reperf
