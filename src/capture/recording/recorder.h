#pragma once

#include <map>
#include "capture/recording/output_series.h"
#include "capture/sampling/sampler.h"
#include "symbols/guests/guest_files.h"

namespace reperf {

struct RecordOptions : CaptureOptions {
  OutputOptions output;
  KeepOptions keep;
  GuestOptions guests;
  /// No sample waits longer than this to be written; 0 for no limit.
  Milliseconds flush_interval{1000};
  /// Unless fewer bytes than this have come.
  u64 least_flush = 0;
  /// Each hit of these ends a file, as SIGUSR2 does.
  EventSpecs switch_events;
  /// Each file ends with a description of the tasks that are alive.
  bool describes_tasks_at_end = false;
  /// The output is a KcoreDirectory.
  bool with_kcore = false;
  /// If set, the CPUs that it gives the same number share a thread that drains their rings.
  std::function<i64(Cpu)> drain_group;
  /// Each such thread runs only on its CPUs.
  bool drains_near_rings = false;
  u64 queue_capacity = BatchQueue::kDefaultCapacity;
  /// Told the name of each file that is finished under a new one, on any thread.
  Notify announce_file = [](std::string_view) {};
};

struct RecordSummary {
  RunOutcome outcome;
  OutputTotals written;
  std::map<std::string, u64> samples_by_event;
  /// From the start of the run to its end.
  Clock::duration elapsed{};
  u64 wakeups = 0;
  u64 ring_size = 0;
  /// The part of the loss that was the writer's fault, and not the rings'.
  u64 dropped_by_writer = 0;
  bool reached_size_limit = false;
  /// Why a binary that may be needed is not in the cache.
  std::string cache_trouble;
  /// Why files of guests are missing. `record` has passed these on as notes.
  std::vector<std::string> guest_problems;
};

/// Throws what `record` would at its start. It opens the events, but runs and writes nothing.
void try_recording(const RecordOptions& options, RunEnvironment& environment);

/// Samples the target into a recording until the run ends. If writing fails it throws, and leaves
/// what was written valid.
RecordSummary record(const RecordOptions& options, const EventSources& sources,
                     RunEnvironment& environment);

}  // namespace reperf
