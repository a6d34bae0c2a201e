#pragma once

#include "html_page.h"
#include "span_table.h"

namespace reperf {

/// The table is by vCPU, with distributions.
void write_exits_page(const Sink& sink, const PageFrame& frame, const SpanTable& table);

}  // namespace reperf
