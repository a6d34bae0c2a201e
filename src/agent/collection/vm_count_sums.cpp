#include "agent/collection/vm_count_sums.h"

#include "analysis/keys/vm_labels.h"
#include "base/clock_reading.h"
#include "base/strings/formatted.h"
#include "history/guests/guest_table.h"
#include "history/task_history.h"
#include "kernel/kvm/vm_search.h"
#include "output/tables/vm_counter_tables.h"

namespace reperf {
namespace {

/// A VM that starts and ends between two readings has no counts.
constexpr u64 kNanosBetweenVmReadings = 10 * kNanosPerSecond;

/// The label that the VM's samples have, or will have: the counters can be ahead of the records.
std::string counted_vm_name(const VmIdentity& vm, const TaskHistory& tasks) {
  const GuestTable& guests = tasks.binaries().guest_table();
  if (!guests.name_of(vm.pid).empty()) return vm_label(tasks, vm.pid).text;
  if (!vm.is_stand_in && guests.pids_named(vm.name).empty()) return printable(vm.name);
  return formatted("{} ({})", printable(vm.name), raw(vm.pid));
}

}  // namespace

void VmCountSums::read(const TaskHistory& tasks) {
  const Timestamp now = time_on(CLOCK_MONOTONIC);
  next_reading_ = now + kNanosBetweenVmReadings;
  if (!reader_ && !has_kvm()) return;
  try {
    if (!reader_) reader_.emplace(wanted_);
    const std::vector<VmReading> readings = reader_->read();
    is_failing_ = false;
    if (!history_) {
      history_.emplace(readings, now);
      return;
    }
    const VmCounterInterval counters = history_->advance(readings, now);
    see_reading_(counters);
    for (const VmCounterRow& row : counters.vms) {
      const std::string name = counted_vm_name(row.vm, tasks);
      for (const VmCounter counter : kVmCounters) {
        if (const std::optional<u64>& rise = row.in_interval[counter])
          sums_[{name, counter}] += *rise;
      }
    }
  } catch (const Error& error) {
    if (!std::exchange(is_failing_, true))
      notify_(formatted("The VMs' counters are missing: {}. {}", error.what(), error.fix()));
  }
}

void VmCountSums::follow(const TaskHistory& tasks) {
  if (reader_) reader_->release_ended();
  if (time_on(CLOCK_MONOTONIC) >= next_reading_) read(tasks);
}

std::vector<VmCount> VmCountSums::take(const TaskHistory& tasks) {
  read(tasks);
  std::vector<VmCount> counts;
  for (const auto& [key, value] : std::exchange(sums_, {})) {
    VmCount& count = counts.emplace_back();
    count.vm = key.first;
    count.counter = vm_counter_name(key.second);
    count.unit = count.counter.ends_with("_ns") ? WeightUnit::nanoseconds : WeightUnit::count;
    count.value = value;
  }
  return counts;
}

}  // namespace reperf
