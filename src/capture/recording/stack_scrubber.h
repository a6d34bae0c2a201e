#pragma once

#include <memory>
#include "capture/recording/output_series.h"

namespace reperf {

/// Gives a rewriter that clears every word of a sample's stack copy that unwinding does not read.
/// What is left compresses far better, and holds little of the program's data. A copy stays whole
/// unless every frame in it had an unwind rule.
RecordRewriter make_stack_scrubber(const Recording& capture);

}  // namespace reperf
