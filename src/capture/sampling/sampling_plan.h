#pragma once

#include "capture/run/run.h"
#include "capture/run/target.h"
#include "format/event_spec.h"
#include "kernel/machine/topology.h"

namespace reperf {

/// What is recorded of tasks, besides their samples.
enum class Tracking : u8 {
  names,
  mappings,
  /// Through a ring of their own that wakes the reader at once, where that is affordable.
  prompt_mappings,
  /// The same, whatever it costs.
  prompt_threads,
};

/// Which records are made up for what exists already, and how: perf's synthesized events.
struct Synthesis {
  bool tasks = true;
  /// Only with `tasks`.
  bool mappings = true;
  bool cgroups = true;
  bool bpf_programs = true;
  /// Unset: as many threads as open the events.
  std::optional<unsigned> jobs;
  /// The longest that reading one process's mappings may take.
  std::optional<Milliseconds> maps_timeout;
};

/// What each sample holds and how often one is taken.
struct SamplingOptions {
  std::optional<u64> frequency;
  std::optional<u64> period;
  /// A frequency that the kernel does not allow is an error, and is not lowered.
  bool strict_frequency = false;
  /// Otherwise the events only count, and report tasks and mappings.
  bool takes_samples = true;
  /// Each thread's counts are recorded, as PERF_RECORD_READ.
  bool thread_counts = false;
  /// Counts come with the times for which their events were enabled and running.
  bool running_times = false;
  CallGraph call_graph = CallGraph::none;
  /// Of each stack copy.
  std::optional<u32> stack_size;
  u16 max_stack = 0;
  /// PERF_SAMPLE_ bits beyond those that are always there.
  u64 extra_fields = 0;
  u64 user_registers = 0;
  u64 interrupt_registers = 0;
  u64 branch_filter = 0;
  bool kernel_chains = true;
  bool user_chains = true;
  bool context_switches = false;
  bool namespaces = false;
  /// Unset: if the samples need them.
  std::optional<bool> data_mappings;
  /// Mappings carry build ids in place of inodes.
  bool build_ids_in_mappings = false;
  /// Whether events that do not say otherwise count in the host, and in guests.
  bool host = true;
  bool guests = false;
  std::optional<i32> clock;
  /// One ring for each thread, not for each CPU.
  bool per_thread = false;
  /// The rings keep only their latest records.
  bool overwrite = false;
  Tracking tracking = Tracking::mappings;
  Synthesis synthesis;
  /// The SCHED_FIFO priority of the threads that take the samples; 0 for none.
  int realtime_priority = 0;
};

/// An extra event that takes no samples and only reports tasks and mappings, into rings of its
/// own. It is the last of its plan, and is switched on early.
enum class Tracker : u8 {
  none,
  /// The recording presents its records as the first event's.
  hidden,
  listed,
};

/// The events of a recording, ready to open, and the CPUs of their grid.
struct SamplingPlan {
  EventSpecs events;
  CpuList cpus;
  Tracker tracker = Tracker::none;
  Synthesis synthesis;
  int realtime_priority = 0;
};

/// A frequency that stands for the highest that the kernel allows.
constexpr u64 kHighestFrequency = ~u64{0};

/// The registers that this machine's kernel can sample.
u64 all_registers();

SamplingPlan plan_sampling(EventSpecs events, const SamplingOptions& options, const Target& target,
                           const Schedule& schedule, const Topology& topology,
                           const Notify& notify);

}  // namespace reperf
