#pragma once

#include "output/script/line_sequencer.h"
#include "output/script/script_options.h"

namespace reperf {

/// The text of `perf script`: every sample in time order. With `by_event`, that gets the samples,
/// and `sink` only the other records. Returns warnings about code that could not be shown.
std::vector<std::string> write_script(const Sink& sink, Session& session,
                                      const ScriptOptions& options, const EventSink& by_event = {});

}  // namespace reperf
