#pragma once

#include "base/strings/text_buffer.h"
#include "reading/samples/sample_filter.h"
#include "reading/session/session.h"

namespace reperf {

/// `script` for a file of `stat record`: a line for each counter in each round, with its totals.
/// Of the filter, it heeds the CPUs, the threads and their names, and the times.
void write_counts_script(const Sink& sink, Session& session, const SampleFilter& filter, bool json);

}  // namespace reperf
