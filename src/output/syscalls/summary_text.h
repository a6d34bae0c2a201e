#pragma once

#include <string>
#include "analysis/syscalls/call_summary.h"

namespace reperf {

struct CallSummaryStyle {
  bool lists_errors = false;
  bool percentiles = true;
};

/// The text of `perf trace -s`, with percentiles after perf's columns.
std::string call_summary_text(const CallSummary& summary, CallSummaryStyle style);
/// One line of JSON, with a row for each thread and call.
std::string call_summary_json(const CallSummary& summary);

}  // namespace reperf
