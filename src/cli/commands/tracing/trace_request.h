#pragma once

#include <optional>
#include <string>
#include <vector>
#include "analysis/spans/sinks/span_table.h"
#include "capture/sampling/sampling_plan.h"
#include "cli/syntax/options.h"
#include "output/syscalls/trace_parts.h"

namespace reperf {

/// What the options of `trace` ask for, apart from its target and its input.
struct TraceRequest {
  /// The arguments of -e, without their tracepoints.
  std::vector<std::string> call_lists;
  /// Each with its --filter.
  std::vector<std::pair<std::string, std::string>> tracepoints;
  std::optional<bool> syscalls;
  /// The events of --pf; empty for none.
  std::string_view faults;
  bool sums_runtimes = false;
  /// For each thread of the summary; 0 for all.
  size_t most_summed_calls = 0;
  std::vector<Pid> hidden;
  u64 least_nanos = 0;
  bool only_failures = false;
  bool only_summary = false;
  bool with_summary = false;
  bool lists_errors = false;
  bool json = false;
  SpanGrouping grouping = SpanGrouping::thread;
  bool names_grouping = false;
  std::optional<std::string> output;
  TraceStyle style;
  SamplingOptions sampling;
  size_t pages = 0;

  [[nodiscard]] bool lists() const {
    return with_summary || !(only_summary || json || lists_errors || names_grouping);
  }
  [[nodiscard]] bool sums() const { return with_summary || !lists(); }
  [[nodiscard]] bool traces_calls() const {
    return syscalls.value_or((tracepoints.empty() && faults.empty()) || !call_lists.empty() ||
                             sums());
  }
  [[nodiscard]] bool wants_chains() const {
    return sampling.call_graph != CallGraph::none || style.most_frames.value_or(0) > 0 ||
           style.least_frames > 0 || style.kernel_frames;
  }
};

OptionTable trace_options(TraceRequest& request);

/// Throws if the options contradict each other.
void check_trace_request(const TraceRequest& request);

}  // namespace reperf
