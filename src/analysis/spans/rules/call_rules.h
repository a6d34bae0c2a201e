#pragma once

#include "analysis/spans/span_rules.h"
#include "format/call_probes.h"

namespace reperf {

/// The rules of `latency --function`. `probes` must outlive them.
///
/// A call is known by its function, its stack pointer and its return address, which are the same at
/// its entry and at its exit. So recursion needs no nesting, a call may end on another thread than
/// it began on, and one that an exception or longjmp abandons is never mistaken for another.
SpanRules call_rules(const Recording& recording, const CallProbes& probes);

}  // namespace reperf
