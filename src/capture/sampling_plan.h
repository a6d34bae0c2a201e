#pragma once

#include "capture/run.h"
#include "capture/target.h"

namespace reperf {

/// What each sample holds and how often one is taken.
struct SamplingOptions {
  std::optional<u64> frequency;
  std::optional<u64> period;
  bool call_graph = false;
  bool sample_cpu = false;
  std::optional<i32> clock;
  /// One ring for each thread, not for each CPU.
  bool per_thread = false;
};

/// The events of a recording, ready to open, and the CPUs of their grid.
struct SamplingPlan {
  EventSpecs events;
  CpuList cpus;
  /// The last event takes no samples and only reports tasks and mappings. It is switched on early.
  bool has_tracker = false;
};

/// A frequency that stands for the highest that the kernel allows.
constexpr u64 kHighestFrequency = ~u64{0};

SamplingPlan plan_sampling(EventSpecs events, const SamplingOptions& options, const Target& target,
                           const Schedule& schedule, const Topology& topology,
                           const Notify& notify);

}  // namespace reperf
