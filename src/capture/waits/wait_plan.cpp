#include "capture/waits/wait_plan.h"

#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "capture/sampling/sampler.h"
#include "capture/unwinding/copy_plan.h"
#include "format/records/samples/wall_samples.h"
#include "kernel/events/event_parser.h"
#include "kernel/machine/permissions.h"

namespace reperf {
namespace {

/// In a virtual machine, the usual 4,000 ticks a second alone slow a program by some 7%.
constexpr u64 kWallFrequency = 999;
constexpr u64 kSlowWallFrequency = 99;

void check_wait_target(const CaptureOptions& capture, std::string_view option) {
  const bool in_cgroup = std::ranges::any_of(
      capture.events, [](const EventSpec& event) { return !event.cgroup.empty(); });
  if (capture.target.cpus || in_cgroup)
    throw Error(
        formatted("{} follows threads wherever they wait, so it cannot go with -C or cgroups",
                  option),
        "Name the threads with -p, --tree, -t or -u, or use -a.");
  if (capture.sampling.overwrite)
    throw Error(formatted("{} needs every context switch, and --overwrite drops them", option),
                "Use --switch-output with --switch-max-files to keep only the latest.");
  if (!capture.sampling.takes_samples || capture.sampling.thread_counts)
    throw Error(formatted("{} goes with neither -n nor -s", option), "Leave one of them out.");
  if (!capture.sampling.host)
    throw Error(formatted("{} times the host's threads", option), "Add --host.");
  if (!read_file("/proc/self/schedstat"))
    throw Error(formatted("{} needs /proc/PID/schedstat", option),
                "Mount /proc, and use a kernel with CONFIG_SCHED_INFO.");
}

TraceField scheduler_field(const Tracefs& tracefs, std::string_view tracepoint,
                           std::string_view name) {
  const auto format = parse_tracepoint_format(tracefs.format_of(tracepoint), sizeof(long));
  if (const TraceField* field = format ? format->find(name) : nullptr) return *field;
  throw Error(formatted("this kernel's {} has no field {}", tracepoint, name),
              "Use Linux 4.14 or later.");
}

/// Throws if this user cannot have them.
SchedulerEvents find_scheduler_events(const EventSources& sources) {
  if (!Permissions::current().allows(kLevelForRawTracepoints))
    throw Error("this user may not observe the scheduler",
                "Run as root for exact waits, and for --critical-path.");
  // Before that, prev_state had other values.
  if (running_kernel_version() < KernelVersion{4, 14})
    throw Error("this kernel's sched_switch is too old", "Use Linux 4.14 or later.");
  const Tracefs& tracefs = sources.tracefs;
  return {parse_events("sched:sched_waking", sources).front(),
          scheduler_field(tracefs, "sched:sched_waking", "pid"),
          scheduler_field(tracefs, "sched:sched_waking", "common_flags"),
          scheduler_field(tracefs, "sched:sched_switch", "prev_pid"),
          scheduler_field(tracefs, "sched:sched_switch", "prev_state")};
}

/// The attribute of samples that are made up from those of `sampled`.
EventAttr attr_of_intervals(const EventAttr& sampled) {
  constexpr u64 kKeptFields = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                              PERF_SAMPLE_CPU | PERF_SAMPLE_CGROUP;
  EventAttr attr = sampled;
  attr.type = PERF_TYPE_SOFTWARE;
  attr.sample_type = (attr.sample_type & kKeptFields) | PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD |
                     PERF_SAMPLE_CALLCHAIN;
  attr.branch_sample_type = attr.sample_regs_user = attr.sample_regs_intr = 0;
  attr.sample_stack_user = std::max(attr.sample_stack_user, kUsualStackCopy);
  attr.set(AttrFlag::context_switch, false);
  return attr;
}

}  // namespace

void plan_waits(CaptureOptions& capture, const WaitOptions& options, const EventSources& sources) {
  if (!options.any()) return;
  check_wait_target(capture, options.wall ? "--wall" : "--off-cpu");
  SamplingOptions& sampling = capture.sampling;
  sampling.extra_fields |= PERF_SAMPLE_CPU;
  sampling.clock = sampling.clock.value_or(CLOCK_MONOTONIC);
  sampling.tracking = Tracking::prompt_threads;
  // No copy of a stack is kept: many waits share one.
  const CallGraph call_graph = sampling.call_graph == CallGraph::frame_pointers
                                   ? CallGraph::frame_pointers
                                   : CallGraph::automatic;

  WaitPlan& plan = capture.sampler.waits.emplace(
      WaitPlan{options, options.wall && !sampling.frequency && !sampling.period});
  if (options.wall) {
    EventSpec clock = parse_events("cpu-clock", sources).front();
    clock.name = kWallClockName;
    clock.terms.call_graph = call_graph;
    if (plan.has_slow_clock) {
      capture.events.emplace_back(clock).terms.frequency = kSlowWallFrequency;
      clock.terms.frequency = kWallFrequency;
    }
    capture.events.insert(capture.events.begin(), std::move(clock));
  }
  try {
    plan.scheduler = find_scheduler_events(sources);
    EventSpec& stacks =
        capture.events.emplace_back(parse_events("sched:sched_switch", sources).front());
    stacks.terms = {.period = 1, .call_graph = call_graph};
    // Its samples never reach the recording, which thus needs no format for them.
    stacks.tracepoint.clear();
  } catch (const Error& error) {
    plan.scheduler.reset();
    plan.obstacle = formatted("{}. {}", error.what(), error.fix());
  }
  EventSpec switches = parse_events("dummy:u", sources).front();
  switches.terms = {.period = 1, .call_graph = CallGraph::none};
  switches.attr.set(AttrFlag::context_switch);
  capture.events.push_back(std::move(switches));
}

WaitEvents WaitPlan::events_among(size_t sampling_events) const {
  auto next = static_cast<u32>(sampling_events);
  WaitEvents events{.switches = EventIndex{--next}};
  if (scheduler) events.stacks = EventIndex{--next};
  if (has_slow_clock) events.slow_clock = EventIndex{--next};
  if (wall) events.clock = EventIndex{0};
  return events;
}

EventList events_of_waits(const EventList& sampled, const WaitEvents& roles, const WaitPlan& plan,
                          Pid command) {
  EventList events;
  for (const RecordedEvent& event : sampled) {
    EventAttr attr = attr_of_intervals(event.attr);
    if (roles.is_auxiliary(event.index)) {
      const bool is_off_cpu = plan.off_cpu && event.index == roles.switches;
      attr.config = is_off_cpu ? PERF_COUNT_SW_BPF_OUTPUT : PERF_COUNT_SW_DUMMY;
      events.add({attr, is_off_cpu ? std::string(kOffCpuName) : "dummy:HG", event.ids});
    } else if (event.index == roles.clock) {
      attr.sample_type |= PERF_SAMPLE_RAW;
      encode_wall_clock(attr, {plan.scheduler.has_value(), command});
      events.add({attr, std::string(kWallClockName), event.ids});
    } else {
      events.add(event);
    }
  }
  return events;
}

}  // namespace reperf
