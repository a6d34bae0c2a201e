#pragma once

#include "capture/sampling/sampling_plan.h"
#include "capture/waits/wait_plan.h"
#include "cli/syntax/options.h"

namespace reperf {

/// How often samples are taken, and their call chains: for `record` and `top`.
OptionTable rate_options(SamplingOptions& sampling);

/// What is collected besides the samples, and how: for `record` and `top`.
OptionTable collection_options(SamplingOptions& sampling);
Option maps_timeout_option(std::optional<Milliseconds>& timeout);

/// -b and -j.
OptionTable branch_options(SamplingOptions& sampling);

/// What else samples hold, with those two.
OptionTable sample_field_options(SamplingOptions& sampling);

/// The PERF_SAMPLE_* bit for the richest weight that the running kernel gives.
u64 weight_field();

Option wall_option(WaitOptions& waits);
OptionTable off_cpu_options(WaitOptions& waits);

}  // namespace reperf
