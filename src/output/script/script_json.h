#pragma once

#include "base/strings/text_buffer.h"
#include "output/script/script_options.h"

namespace reperf {

/// Every sample in time order, as a JSON object on a line of its own.
void write_script_json(const Sink& sink, Session& session, const ScriptOptions& options);

}  // namespace reperf
