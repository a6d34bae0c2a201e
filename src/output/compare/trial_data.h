#pragma once

#include "analysis/compare/trial_result.h"
#include "base/strings/text_buffer.h"

namespace reperf {

/// One object, with every run's values.
void write_trial_json(const Sink& sink, const TrialResult& result);

/// A page that draws the same data.
void write_trial_page(const Sink& sink, const TrialResult& result);

}  // namespace reperf
