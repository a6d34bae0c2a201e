#pragma once

#include "analysis/spans/sinks/span_timeline.h"
#include "output/page/html_page.h"

namespace reperf {

/// The table is by vCPU, with distributions.
void write_exits_page(const Sink& sink, const PageFrame& frame, const SpanTable& table,
                      const SpanTimeline& timeline);

}  // namespace reperf
