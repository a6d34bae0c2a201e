#pragma once

#include <string>
#include <vector>

#include "capture/recording/recorder.h"

namespace reperf {

// What `record` tells the user on standard error.

/// Prints "[ reperf record: STEP ]".
void print_record_step(std::string_view step);

/// Says what was written and what was lost, and gives advice where the recording will show little.
void print_record_summary(const RecordSummary& summary, const RecordOptions& options,
                          const std::vector<std::string>& runtime_advice);

}  // namespace reperf
