#pragma once

#include "analysis/sample_stream.h"
#include "output/text_buffer.h"

namespace reperf {

/// Every sample in time order, as a JSON object on a line of its own.
void write_script_json(const Sink& sink, Session& session, const StreamOptions& options);

}  // namespace reperf
