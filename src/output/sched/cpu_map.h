#pragma once

#include <vector>
#include "analysis/sched/schedule.h"
#include "base/strings/cpu_list.h"
#include "base/strings/text_buffer.h"

namespace reperf {

struct CpuMapOptions {
  /// Empty for all.
  CpuList cpus;
  /// Only CPUs that have switched get a column, in the order of their first switches.
  bool compact = false;
  /// Only these tasks are shown. With `fuzzy`, a part of the name is enough.
  std::vector<std::string> names;
  bool fuzzy = false;
  /// These are highlighted, if `colors` is set.
  std::vector<Tid> marked_tids;
  CpuList marked_cpus;
  bool colors = false;
};

/// Writes what `perf sched map` does: a line for each switch, with who runs on each CPU.
ScheduleQuality write_cpu_map(const Sink& sink, Session& session, const CpuMapOptions& options);

}  // namespace reperf
