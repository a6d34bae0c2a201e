#include "kernel/kvm/vcpu_times.h"

#include <unistd.h>

#include <algorithm>

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

/// `status` lists the thread's groups and CPUs before the switches.
using ThreadFileBuffer = std::array<char, 8 * kKiB>;

/// Empty if the thread has ended.
std::string_view reread(const UniqueFd& file, ThreadFileBuffer& buffer) {
  const ssize_t length = ::pread(file.get(), buffer.data(), buffer.size(), 0);
  return {buffer.data(), static_cast<size_t>(std::max<ssize_t>(length, 0))};
}

std::optional<u64> involuntary_switches_in(std::string_view text) {
  for (const std::string_view key :
       {"\nnr_involuntary_switches ", "\nnonvoluntary_ctxt_switches"}) {
    const size_t start = text.find(key);
    if (start == std::string_view::npos) continue;
    text.remove_prefix(start);
    take_until(text, ':');
    return parse_integer<u64>(take_word(text));
  }
  return std::nullopt;
}

}  // namespace

bool VcpuTimes::Thread::read() {
  ThreadFileBuffer buffer;
  VmCounts counts;
  if (schedstat) {
    std::string_view words = reread(schedstat, buffer);
    if (words.empty()) return false;
    const auto run = parse_integer<u64>(take_word(words));
    const auto waited = parse_integer<u64>(take_word(words));
    // The other file costs five times as much, and a thread that did not run was not preempted.
    if (run == latest[VmCounter::run_ns] && waited == latest[VmCounter::stolen_ns]) return true;
    counts[VmCounter::run_ns] = run;
    counts[VmCounter::stolen_ns] = waited;
  }
  const std::string_view text = reread(switches, buffer);
  if (text.empty()) return false;
  counts[VmCounter::preemptions] = involuntary_switches_in(text);
  latest = counts;
  return true;
}

void VcpuTimes::add_thread(Task task) {
  if (has_thread(task.tid)) return;
  const auto open = [&](std::string_view name) {
    return open_regular_file(formatted("/proc/{}/task/{}/{}", raw(task.pid), raw(task.tid), name));
  };
  Thread thread{.tid = task.tid, .switches = open("sched")};
  if (!thread.switches) thread.switches = open("status");
  // Before Linux 5.14, the file can be there and hold only zeros. This thread has surely run.
  if (read_line("/proc/thread-self/schedstat") != "0 0 0") thread.schedstat = open("schedstat");
  if (!thread.switches || !thread.read()) return;
  threads_.push_back(std::move(thread));
  ever_had_thread_ = true;
}

bool VcpuTimes::has_thread(Tid tid) const {
  return std::ranges::find(threads_, tid, &Thread::tid) != threads_.end();
}

VmCounts VcpuTimes::read() {
  for (auto thread = threads_.begin(); thread != threads_.end();) {
    if (thread->read()) {
      ++thread;
    } else {
      of_ended_threads_ += thread->latest;
      thread = threads_.erase(thread);
    }
  }
  VmCounts counts = of_ended_threads_;
  for (const Thread& thread : threads_) counts += thread.latest;
  for (const VmCounter counter : kVmCounters) {
    if (is_kept_by_kvm(counter)) counts[counter].reset();
  }
  return counts;
}

}  // namespace reperf
