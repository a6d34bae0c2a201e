#include "capture/sampling_plan.h"

#include "base/formatted.h"
#include "kernel/running_kernel.h"

namespace reperf {
namespace {

using enum AttrFlag;

constexpr u64 kDefaultFrequency = 4000;

/// The kernel lowers its limit by itself on a slow machine, so even the default may exceed it.
u64 allowed_frequency(const SamplingOptions& options, const Notify& notify) {
  const u64 wanted = options.frequency.value_or(kDefaultFrequency);
  const u64 highest = kernel_setting("perf_event_max_sample_rate").value_or(kDefaultFrequency);
  if (wanted > highest && wanted != kHighestFrequency && !options.period) {
    notify(
        formatted("Sampling at {} Hz, the most that the kernel allows. For more: sudo sysctl "
                  "kernel.perf_event_max_sample_rate={}",
                  highest, wanted));
  }
  return std::min(wanted, highest);
}

void set_rate(EventSpec& event, const SamplingOptions& options, u64 frequency) {
  // Each hit of a tracepoint or breakpoint is of interest, unless the user says otherwise.
  const bool every_hit =
      event.attr.type == PERF_TYPE_TRACEPOINT || event.attr.type == PERF_TYPE_BREAKPOINT;
  std::optional<u64> period = event.terms.period;
  if (!period && !event.terms.frequency)
    period = every_hit && !options.frequency ? options.period.value_or(1) : options.period;
  event.attr.period = period.value_or(event.terms.frequency.value_or(frequency));
  event.attr.set(freq, !period);
}

void set_sample_fields(EventSpec& event, const SamplingOptions& options, const Target& target) {
  EventAttr& attr = event.attr;
  attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID;
  if (event.terms.time.value_or(true)) attr.sample_type |= PERF_SAMPLE_TIME;
  if (attr.has(freq)) attr.sample_type |= PERF_SAMPLE_PERIOD;
  if (options.sample_cpu || target.all_cpus || target.cpus) attr.sample_type |= PERF_SAMPLE_CPU;
  if (attr.type == PERF_TYPE_TRACEPOINT) attr.sample_type |= PERF_SAMPLE_RAW | PERF_SAMPLE_CPU;
  if (event.terms.call_graph.value_or(options.call_graph)) {
    attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr.sample_max_stack = event.terms.max_stack.value_or(0);
    // Without this the kernel takes the chain for a look into itself, and refuses ordinary users.
    attr.set(exclude_callchain_kernel, attr.has(exclude_kernel));
  }
  attr.read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST;
}

/// With :S, only a group's leader samples, and each sample holds the counts of all members.
void set_up_sampled_reads(EventSpecs& events) {
  for (size_t index = 0; index < events.size(); ++index) {
    const GroupRange group = group_of(events, index);
    if (!events[group.leader].sample_reads) continue;
    EventAttr& attr = events[index].attr;
    attr.sample_type = events[group.leader].attr.sample_type | PERF_SAMPLE_READ;
    if (group.end - group.leader > 1) attr.read_format |= PERF_FORMAT_GROUP;
    // Most kernels cannot read inherited counters into a sample.
    attr.set(inherit, false);
    if (index == group.leader) continue;
    attr.period = 0;
    attr.set(freq, false);
  }
}

EventSpec make_tracker() {
  EventSpec tracker{.name = "dummy:HG",
                    .attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY}};
  tracker.terms = {.period = 1, .call_graph = false};
  return tracker;
}

/// Confines each event to the CPUs that both the user and its PMU want.
void confine(EventSpecs& events, const Target& target, const CpuList& cpus) {
  for (EventSpec& event : events) {
    if (event.tool != ToolEvent::none)
      throw Error(formatted("'{}' cannot be sampled", event.name), "Use it with 'reperf stat'.");
    const bool replaced = event.machine_wide && target.cpus;
    event.cpus = event.cpus && !replaced ? intersect(*event.cpus, cpus) : cpus;
  }
  std::erase_if(events, [](const EventSpec& event) { return event.cpus->empty(); });
  if (events.empty())
    throw Error("none of the events exists on the chosen CPUs",
                "Choose other CPUs, or leave out -C.");
}

}  // namespace

SamplingPlan plan_sampling(EventSpecs events, const SamplingOptions& options, const Target& target,
                           const Schedule& schedule, const Topology& topology,
                           const Notify& notify) {
  if (options.per_thread && (target.cpus || target.is_cpu_wide())) {
    throw Error(
        "--per-thread follows threads across all CPUs, so it cannot go with -a, -C or cgroups",
        "Name the threads with -p, -t or -u.");
  }
  const bool starts_late = schedule.starts_late();
  const CpuList online = topology.online();
  confine(events, target, target_cpus(target, topology));
  // A mapping can be made on any CPU, in any cgroup and at any time, whatever is sampled.
  const bool first_sees_all = !target.is_cpu_wide() && !starts_late && !schedule.control &&
                              (options.per_thread || events[0].cpus == online) &&
                              events[0].terms.inherit.value_or(true) &&
                              events[0].terms.time.value_or(true);
  SamplingPlan plan{std::move(events), options.per_thread ? CpuList{Cpu::any} : online,
                    !first_sees_all};
  if (plan.has_tracker) plan.events.push_back(make_tracker());

  const u64 frequency = allowed_frequency(options, notify);
  // Threads named one by one mean just those, as in perf.
  const bool inherits = target.inherit.value_or(target.tids.empty()) && !target.is_cpu_wide();
  for (EventSpec& event : plan.events) {
    EventAttr& attr = event.attr;
    set_rate(event, options, frequency);
    set_sample_fields(event, options, target);
    if (plan.events.size() > 1 || target.names_tasks()) attr.sample_type |= PERF_SAMPLE_IDENTIFIER;
    attr.set(sample_id_all);
    attr.set(disabled, !event.follows_leader);
    attr.set(inherit, event.terms.inherit.value_or(inherits) && !options.per_thread);
    attr.set(enable_on_exec, target.is_command() && !starts_late && !event.follows_leader);
    attr.set(use_clockid, options.clock.has_value());
    attr.clockid = options.clock.value_or(0);
  }
  set_up_sampled_reads(plan.events);

  EventAttr& tracking = (plan.has_tracker ? plan.events.back() : plan.events.front()).attr;
  for (const AttrFlag flag : {mmap, mmap2, comm, comm_exec, task, ksymbol}) tracking.set(flag);
  tracking.set(enable_on_exec, target.is_command());
  return plan;
}

}  // namespace reperf
