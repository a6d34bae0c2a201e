#include "capture/sampling/sampling_plan.h"

#include <ctime>

#include "base/strings/formatted.h"
#include "kernel/events/event_groups.h"
#include "kernel/machine/permissions.h"
#include "kernel/machine/running_kernel.h"
#include "kernel/opening/ring_set.h"
#include "unwind/machine_registers.h"

namespace reperf {
namespace {

using enum AttrFlag;

constexpr u64 kDefaultFrequency = 4000;
constexpr u32 kDefaultKeptCopy = 8192;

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

void set_rates(EventSpecs& events, const SamplingOptions& options, const Notify& notify) {
  // The kernel lowers its limit by itself on a slow machine, so even the default may exceed it.
  const u64 wanted = options.frequency.value_or(kDefaultFrequency);
  const u64 highest = kernel_setting("perf_event_max_sample_rate").value_or(kDefaultFrequency);
  bool is_used = false;
  for (EventSpec& event : events) {
    set_rate(event, options, std::min(wanted, highest));
    is_used = is_used || (event.attr.has(freq) && !event.terms.frequency);
  }
  if (!is_used || wanted <= highest || wanted == kHighestFrequency) return;
  const std::string fix =
      formatted("For more: sudo sysctl kernel.perf_event_max_sample_rate={}", wanted);
  if (options.strict_frequency)
    throw Error(formatted("the kernel allows at most {} Hz", highest), fix);
  notify(formatted("Sampling at {} Hz, the most that the kernel allows. {}", highest, fix));
}

void set_call_graph(EventSpec& event, const SamplingOptions& options) {
  EventAttr& attr = event.attr;
  CallGraph mode = event.terms.call_graph.value_or(options.call_graph);
  if (mode == CallGraph::automatic && (!options.user_chains || !options.host))
    mode = CallGraph::frame_pointers;
  // The sampler adds the copies of an automatic call graph, once it knows the size of its rings.
  event.terms.call_graph = mode;
  if (!event.terms.stack_size) event.terms.stack_size = options.stack_size;
  if (mode == CallGraph::none) return;
  attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
  attr.sample_max_stack = event.terms.max_stack.value_or(options.max_stack);
  // Without this the kernel takes the chain for a look into itself, and refuses ordinary users.
  attr.set(exclude_callchain_kernel, attr.has(exclude_kernel) || !options.kernel_chains);
  attr.set(exclude_callchain_user, mode == CallGraph::dwarf || !options.user_chains);
  if (mode == CallGraph::dwarf) {
    attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr.sample_regs_user = all_registers();
    attr.sample_stack_user =
        static_cast<u32>(round_up(event.terms.stack_size.value_or(kDefaultKeptCopy), sizeof(u64)));
  } else if (mode == CallGraph::branch_records) {
    if (options.branch_filter != 0)
      throw Error("--call-graph lbr takes the hardware that -b and -j need", "Use one of them.");
    attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
    attr.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
                              PERF_SAMPLE_BRANCH_NO_CYCLES | PERF_SAMPLE_BRANCH_NO_FLAGS |
                              PERF_SAMPLE_BRANCH_HW_INDEX;
  } else if (options.user_chains && system_names().machine == "aarch64") {
    // A leaf function's caller is in no frame record.
    attr.sample_type |= PERF_SAMPLE_REGS_USER;
    attr.sample_regs_user |= kArm64LinkRegisterBit;
  }
}

void set_sample_fields(EventSpec& event, const SamplingOptions& options, const Target& target) {
  EventAttr& attr = event.attr;
  attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | options.extra_fields;
  if (event.terms.time.value_or(true)) attr.sample_type |= PERF_SAMPLE_TIME;
  // These tracepoints count nanoseconds. Without a period in its samples, each would write one.
  const bool counts_time = event.tracepoint.starts_with("sched:sched_stat_") && attr.period == 1;
  if (attr.has(freq) || counts_time) attr.sample_type |= PERF_SAMPLE_PERIOD;
  if (target.all_cpus || target.cpus) attr.sample_type |= PERF_SAMPLE_CPU;
  if (attr.type == PERF_TYPE_TRACEPOINT) attr.sample_type |= PERF_SAMPLE_RAW | PERF_SAMPLE_CPU;
  if (options.user_registers != 0) attr.sample_type |= PERF_SAMPLE_REGS_USER;
  if (options.interrupt_registers != 0) attr.sample_type |= PERF_SAMPLE_REGS_INTR;
  if (options.branch_filter != 0) attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
  attr.sample_regs_user = options.user_registers;
  attr.sample_regs_intr = options.interrupt_registers;
  attr.branch_sample_type = options.branch_filter;
  set_call_graph(event, options);
  if (!event.guests_chosen && (options.guests || !options.host)) {
    attr.set(exclude_host, !options.host);
    attr.set(exclude_guest, !options.guests);
  }
  attr.set(write_backward, options.overwrite);
}

/// :S holds for a whole group. Top-down events imply it, since they can only be read.
void mark_sampled_reads(EventSpecs& events) {
  for (size_t index = 0; index < events.size(); ++index) {
    if (events[index].sample_reads || events[index].role == EventRole::top_down)
      events[group_of(events, index).leader].sample_reads = true;
  }
}

void make_counter(EventSpec& event) {
  event.attr.period = 0;
  event.attr.set(freq, false);
  // Intel's PMUs refuse precision on an event that takes no samples.
  event.attr.precise_ip = 0;
  event.highest_precision = false;
}

/// With :S, only one member of a group samples, and each sample holds the counts of all.
void set_up_sampled_reads(EventSpecs& events, GroupRange group) {
  const size_t sampler = sampling_member(events, group);
  const EventAttr sampled = events[sampler].attr;
  for (size_t index = group.leader; index < group.end; ++index) {
    EventAttr& attr = events[index].attr;
    attr.sample_type = sampled.sample_type | PERF_SAMPLE_READ;
    // Readers take a member's layout from its own attribute.
    attr.sample_regs_user = sampled.sample_regs_user;
    attr.sample_stack_user = sampled.sample_stack_user;
    attr.branch_sample_type = sampled.branch_sample_type;
    if (group.end - group.leader > 1) attr.read_format |= PERF_FORMAT_GROUP;
    attr.set(inherit, sampled.has(inherit));
    // Members that only count would be of no use apart from the one that samples.
    events[index].weak_group = false;
    if (index != sampler) make_counter(events[index]);
  }
}

void choose_sampling_members(EventSpecs& events) {
  for (size_t leader = 0; leader < events.size(); leader = group_of(events, leader).end) {
    const GroupRange group = group_of(events, leader);
    const auto members = std::span(events).subspan(leader, group.end - leader);
    if (members[0].sample_reads) {
      set_up_sampled_reads(events, group);
    } else if (members.size() > 1 && members[0].role == EventRole::loads_aux) {
      make_counter(members[0]);
    }
  }
}

void check_thread_counts(const EventSpecs& events, const SamplingOptions& options) {
  if (options.overwrite || std::ranges::any_of(events, &EventSpec::sample_reads))
    throw Error("-s goes with neither --overwrite nor :S", "Leave one of them out.");
}

void set_counting(std::span<EventSpec> events, const SamplingOptions& options) {
  for (EventSpec& event : events) {
    if (!options.takes_samples) make_counter(event);
    event.attr.set(inherit_stat, options.thread_counts);
  }
}

/// Kernels before 6.12 cannot read inherited counters into a sample.
void stop_inheriting_sampled_reads(EventSpecs& events, const Notify& notify) {
  const auto inherits_reads = [](const EventSpec& event) {
    return event.attr.has(inherit) && event.attr.samples(PERF_SAMPLE_READ);
  };
  if (std::ranges::none_of(events, inherits_reads) ||
      running_kernel_version() >= KernelVersion{6, 12})
    return;
  for (EventSpec& event : events) {
    if (inherits_reads(event)) event.attr.set(inherit, false);
  }
  if (notify) {
    notify(
        "Children and new threads get no samples, since :S follows them only from Linux 6.12 on. "
        "Use -a to see them, or -i if there are none.");
  }
}

EventSpec make_tracker(const EventAttr& first, Tracker kind) {
  constexpr u64 kStampFields =
      PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
  EventSpec tracker{.name = "dummy:HG",
                    .attr = {.type = PERF_TYPE_SOFTWARE,
                             .config = PERF_COUNT_SW_DUMMY,
                             .period = 1,
                             .sample_type = (first.sample_type & kStampFields) | PERF_SAMPLE_TIME}};
  for (const AttrFlag flag : {exclude_kernel, exclude_hv})
    tracker.attr.set(flag, kind == Tracker::hidden);
  return tracker;
}

Tracker choose_tracker(const EventSpec& first, const SamplingOptions& options, const Target& target,
                       const Schedule& schedule, const CpuList& online) {
  // A mapping can be made on any CPU, in any cgroup and at any time, whatever is sampled.
  const bool first_sees_all = !target.is_cpu_wide() && !schedule.starts_late() &&
                              !schedule.control && schedule.toggles.empty() &&
                              (options.per_thread || first.cpus == online) &&
                              first.terms.inherit.value_or(true) && first.terms.time.value_or(true);
  if (!first_sees_all || (first.sample_reads && options.overwrite)) return Tracker::listed;
  if (first.sample_reads) return Tracker::none;
  if (options.overwrite || options.tracking == Tracking::prompt_threads) return Tracker::hidden;
  // It costs a descriptor for every thread on every CPU, and large services seldom end suddenly.
  constexpr size_t kMostThreads = 64;
  const bool worthwhile = options.tracking == Tracking::prompt_mappings && !options.per_thread &&
                          (target.is_command() || current_threads(target).size() <= kMostThreads);
  return worthwhile ? Tracker::hidden : Tracker::none;
}

void set_tracking(SamplingPlan& plan, const SamplingOptions& options, const Target& target) {
  // On the tracker's ring, each context switch would wake the reader and so cause another.
  plan.events.front().attr.set(context_switch, options.context_switches);
  EventAttr& attr = (plan.tracker != Tracker::none ? plan.events.back() : plan.events.front()).attr;
  for (const AttrFlag flag : {comm, comm_exec, task}) attr.set(flag);
  for (const AttrFlag flag : {mmap, mmap2, ksymbol})
    attr.set(flag, options.tracking != Tracking::names);
  // perf finds unwind tables through the mappings that hold them, which are not executable.
  const bool needs_data = std::ranges::any_of(plan.events, [](const EventSpec& event) {
    return event.attr.samples(PERF_SAMPLE_ADDR | PERF_SAMPLE_STACK_USER);
  });
  attr.set(mmap_data, options.data_mappings.value_or(needs_data));
  attr.set(build_id, options.build_ids_in_mappings && attr.has(mmap2));
  attr.set(cgroup, (options.extra_fields & PERF_SAMPLE_CGROUP) != 0);
  attr.set(namespaces, options.namespaces);
  attr.set(enable_on_exec, target.is_command());
  if (plan.tracker == Tracker::none) return;
  attr.set(watermark, options.tracking >= Tracking::prompt_mappings);
  attr.wakeup = attr.has(watermark) ? 1 : 0;
}

/// JITs stamp their code with CLOCK_MONOTONIC, so only on that clock can a sample be matched with
/// the code that was at its address then. Unlike the wall clock, it suits every PMU. An empty
/// result means the kernel's own clock.
std::optional<i32> choose_clock(const EventSpecs& events, const SamplingOptions& options) {
  if (options.clock || options.tracking == Tracking::names) return options.clock;
  // The hardware stamps the samples in an AUX area, and readers convert to the kernel's clock.
  const bool has_aux =
      std::ranges::any_of(events, [](const EventSpec& event) { return uses_aux_area(event.attr); });
  if (has_aux || running_kernel_version() < KernelVersion{4, 1}) return std::nullopt;
  return CLOCK_MONOTONIC;
}

u64 read_format_for(const SamplingOptions& options) {
  constexpr u64 kTimes = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  return PERF_FORMAT_ID | PERF_FORMAT_LOST |
         (options.running_times || options.thread_counts ? kTimes : 0);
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

u64 all_registers() {
  const std::string machine = system_names().machine;
  // x86-64 has no use for four of its segment registers.
  if (machine == "x86_64") return 0xff0fff;
  if (machine == "aarch64") return (u64{1} << 33) - 1;
  if (machine == "s390x") return (u64{1} << 34) - 1;
  throw Error(formatted("reperf does not know the registers of {}", machine),
              "Use --call-graph fp.");
}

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
  events = group_under_slots(std::move(events));
  if ((options.extra_fields & PERF_SAMPLE_DATA_SRC) != 0)
    events = group_behind_loads_aux(std::move(events));
  mark_sampled_reads(events);
  if (options.thread_counts) check_thread_counts(events, options);
  confine(events, target, target_cpus(target, topology));
  set_rates(events, options, notify);
  for (EventSpec& event : events) set_sample_fields(event, options, target);
  const Tracker tracker = choose_tracker(events[0], options, target, schedule, online);
  const bool needs_ids = events.size() > 1 || tracker == Tracker::listed || target.names_tasks();
  const size_t sampling_events = events.size();
  SamplingPlan plan{std::move(events), options.per_thread ? CpuList{Cpu::any} : online, tracker,
                    options.synthesis, options.realtime_priority};
  if (tracker != Tracker::none) plan.events.push_back(make_tracker(plan.events[0].attr, tracker));

  const std::optional<i32> clock = choose_clock(plan.events, options);
  const bool inherits = target.samples_new_tasks();
  for (EventSpec& event : plan.events) {
    EventAttr& attr = event.attr;
    if (needs_ids || (options.extra_fields & PERF_SAMPLE_IDENTIFIER) != 0)
      attr.sample_type |= PERF_SAMPLE_IDENTIFIER;
    attr.read_format = read_format_for(options);
    attr.set(sample_id_all);
    attr.set(disabled, !event.follows_leader);
    attr.set(inherit,
             event.terms.inherit.value_or(inherits) && !options.per_thread && !event.beyond_target);
    attr.set(enable_on_exec,
             target.is_command() && !starts_late && !event.follows_leader && !event.beyond_target);
    attr.set(use_clockid, clock.has_value());
    attr.clockid = clock.value_or(0);
  }
  choose_sampling_members(plan.events);
  set_counting(std::span(plan.events).first(sampling_events), options);
  stop_inheriting_sampled_reads(plan.events, notify);

  set_tracking(plan, options, target);
  return plan;
}

}  // namespace reperf
