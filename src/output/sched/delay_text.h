#pragma once

#include <string>
#include "analysis/sched/delay_sums.h"

namespace reperf {

struct DelayStyle {
  bool percentiles = false;
  bool histogram = false;
};

/// The table of `perf sched latency`, and then the worst delays, if the report has any.
std::string delay_text(const DelayReport& report, const DelayStyle& style);
/// One line.
std::string delay_json(const DelayReport& report);

}  // namespace reperf
