#pragma once

#include "capture/machine_features.h"
#include "capture/run.h"
#include "capture/sampler.h"

namespace reperf {

struct RecordOptions {
  EventSpecs events;
  Target target;
  SamplingOptions sampling;
  SamplerOptions sampler;
  std::string output = "perf.data";
  Provenance provenance;
};

struct RecordSummary {
  RunOutcome outcome;
  u64 wakeups = 0;
  u64 bytes = 0;
  u64 samples = 0;
  u64 lost = 0;
  u64 throttles = 0;
};

/// Samples the target into a perf.data file until the run ends.
RecordSummary record(const RecordOptions& options, const EventSources& sources,
                     RunEnvironment& environment);

}  // namespace reperf
