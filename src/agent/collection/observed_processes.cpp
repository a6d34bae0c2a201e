#include "agent/collection/observed_processes.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

bool is_below_cgroup(Pid pid, std::string_view name) {
  const std::string lines = read_file(formatted("/proc/{}/cgroup", raw(pid))).value_or("");
  std::string start = ":";
  for (const std::string_view part : split(name, "/")) start += formatted("/{}", part);
  return lines.find(start + '/') != std::string::npos ||
         lines.find(start + '\n') != std::string::npos;
}

}  // namespace

ObservedProcesses::ObservedProcesses(const CaptureOptions& capture, Pid command)
    : capture_(capture) {
  if (capture.target.is_command()) add(command);
}

void ObservedProcesses::add(Pid pid) {
  if (const auto start = start_ticks_of(pid)) living_[pid] = *start;
}

void ObservedProcesses::observe(Bytes records) {
  if (capture_.target.is_cpu_wide()) return;
  for_each_record(records, ByteOrder::native, [&](const Record& record, size_t) {
    if (record.type != RecordType::fork) return;
    if (const TaskRecord task = decode_task(record); task.pid != task.parent_pid) add(task.pid);
  });
}

void ObservedProcesses::forget_ended() {
  std::erase_if(living_,
                [](const auto& entry) { return start_ticks_of(entry.first) != entry.second; });
}

bool ObservedProcesses::contains(Pid pid) const {
  // Its own fork may still be in a ring.
  if (!capture_.target.is_cpu_wide())
    return living_.contains(pid) || living_.contains(parent_of(pid));
  return std::ranges::any_of(capture_.events, [&](const EventSpec& event) {
    return event.cgroup.empty() || is_below_cgroup(pid, event.cgroup);
  });
}

Target ObservedProcesses::present_target() {
  Target target = capture_.target;
  if (target.is_cpu_wide()) return target;
  forget_ended();
  if (living_.empty() && !target.user) throw Error("the target has ended");
  target.with_descendants = target.with_descendants || target.is_command();
  target.has_found_pids = true;
  target.pids.clear();
  for (const auto& [pid, start] : living_) target.pids.push_back(pid);
  return target;
}

}  // namespace reperf
