#pragma once

#include <string>

#include "analysis/report/threads/thread_totals.h"

namespace reperf {

/// The words of perf's --pretty.
enum class ThreadTotalsLayout : u8 {
  /// A column for each event.
  normal,
  /// A line for each thread and event.
  raw,
};

/// The table of `report -T`.
std::string thread_totals_text(const ThreadTotals& counts, ThreadTotalsLayout layout, bool quiet);

}  // namespace reperf
