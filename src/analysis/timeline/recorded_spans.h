#pragma once

#include "analysis/timeline/span_slices.h"

namespace reperf {

/// A rule set that a recording has the tracepoints for.
struct RecordedSpans {
  std::string track;
  SpanRules rules;
  /// As in SliceOptions.
  std::function<std::string(std::string_view row)> rename;
};

/// Its system calls, probed functions and KVM exits. The recording must outlive them.
std::vector<RecordedSpans> recorded_spans(const Recording& recording);

}  // namespace reperf
