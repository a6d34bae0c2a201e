#pragma once

#include "analysis/sched/time_history.h"
#include "base/strings/text_buffer.h"

namespace reperf {

struct TimeHistoryStyle {
  bool json = false;
  bool cpu_visual = false;
  bool next = false;
  /// It also turns the summary of runs into one of waits.
  bool state = false;
  bool priority = false;
  bool before_migration = false;
  bool percentiles = false;
};

/// Writes what `perf sched timehist` does, or a line of JSON for each row and for the summary.
ScheduleQuality write_time_history(const Sink& sink, Session& session,
                                   const TimeHistoryOptions& options,
                                   const TimeHistoryStyle& style);

std::string time_summary_text(TimeHistorySummary summary, const TimeHistoryOptions& options,
                              const TimeHistoryStyle& style);
std::string time_summary_json(const TimeHistorySummary& summary, const TimeHistoryOptions& options);

}  // namespace reperf
