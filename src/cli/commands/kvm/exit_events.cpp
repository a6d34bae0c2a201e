#include "cli/commands/kvm/exit_events.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/shared/console/console.h"
#include "kernel/events/event_parser.h"
#include "kernel/kvm/vm_search.h"

namespace reperf {
namespace {

/// Each tick of a timer is one more exit, so this is less than `record` takes.
constexpr u64 kHostSampleFrequency = 999;

void add_host_samples(CaptureOptions& capture) {
  const auto takes_samples = [](const EventSpec& event) { return event.tracepoint.empty(); };
  if (std::ranges::any_of(capture.events, takes_samples)) return;
  const std::string cgroup = capture.events.front().cgroup;
  for (EventSpec& event : parse_events("cycles", EventSources())) {
    event.cgroup = cgroup;
    event.is_default = true;
    if (!capture.sampling.frequency && !capture.sampling.period)
      event.terms.frequency = kHostSampleFrequency;
    capture.events.push_back(std::move(event));
  }
}

}  // namespace

std::string exit_tracepoints(const Tracefs& tracefs, std::span<const KvmQuestion> questions) {
  std::vector<std::string> found;
  const auto add = [&](std::string_view name) {
    const std::string_view system = take_until(name, ':');
    const std::vector<std::string> present = tracefs.find(system, name);
    for (const std::string& tracepoint : present) {
      if (std::ranges::find(found, tracepoint) == found.end()) found.push_back(tracepoint);
    }
    return !present.empty();
  };
  for (const KvmQuestion& question : questions)
    std::ranges::for_each(kvm_tracepoints(question), add);
  if (std::ranges::none_of(found, is_kvm_exit)) {
    throw Error("this kernel has no KVM, or none with tracepoints for exits",
                std::string(kFixForNoKvm));
  }
  if (questions.front().breakdown) {
    // Tracing any system call slows all of them a little, so that is the second choice.
    if (!add(kGuestFpuTracepoint)) add(kIoctlTracepoint);
    for (const std::string_view name : {"switch", "waking", "migrate_task"})
      add(formatted("sched:sched_{}", name));
  }
  return join(found, ",");
}

void complete_exit_capture(CaptureOptions& capture, std::string_view tracepoints) {
  EventSpecs& events = capture.events;
  const auto is_own = [names = split(tracepoints, ",")](const EventSpec& event) {
    return std::ranges::find(names, event.tracepoint) != names.end();
  };
  const bool has_chains = capture.sampling.call_graph != CallGraph::none;
  EventSpecs kept;
  for (EventSpec& event : events) {
    const bool is_scheduler = is_own(event) && event.tracepoint.starts_with("sched:");
    if (is_scheduler && capture.sampling.per_thread)
      throw Error("--breakdown needs the scheduler's events of every CPU",
                  "Leave out --per-thread.");
    // The user may have named some of them too, or several cgroups.
    if (is_scheduler) event.cgroup.clear();
    const auto repeats = [&](const EventSpec& earlier) {
      return earlier.tracepoint == event.tracepoint && earlier.cgroup == event.cgroup &&
             (earlier.filter.empty() || event.tracepoint == kIoctlTracepoint);
    };
    if (is_own(event) && std::ranges::any_of(kept, repeats)) continue;
    // Who keeps a vCPU waiting, and who wakes it, is seldom part of the target.
    event.beyond_target = is_scheduler;
    if (is_own(event) && event.tracepoint == kIoctlTracepoint && event.filter.empty())
      event.filter = formatted("cmd == {:#x}", kKvmRunRequest);
    if (is_own(event) && has_chains) {
      event.terms.period = 1;
      if (!event.terms.call_graph) event.terms.call_graph = CallGraph::none;
    }
    kept.push_back(std::move(event));
  }
  events = std::move(kept);
  if (has_chains) add_host_samples(capture);
}

void explain_missing_exits(const std::map<std::string, u64>& samples) {
  u64 others = 0;
  for (const auto& [event, count] : samples) {
    if (is_kvm_exit(event) && count > 0) return;
    if (event.starts_with("kvm")) others += count;
  }
  print_note(others > 0 ? "KVM was busy but gave no exit events: its backend emulates guests, as "
                          "PVM's may. Only hardware virtualization can be measured."
                        : "KVM gave no exit events: either no guest ran in the target, or this "
                          "KVM's backend emulates guests and has no exits. Use -a for all VMs.");
}

}  // namespace reperf
