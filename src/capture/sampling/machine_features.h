#pragma once

#include "format/files/features/features.h"
#include "kernel/events/event_sources.h"

namespace reperf {

/// How a file came to be written.
struct Provenance {
  std::string version;
  std::vector<std::string> command_line;
};

/// The features that are known before any event fires: this machine, and the events' groups,
/// clock and tracepoint formats.
Features describe_machine(const EventSpecs& events, const EventSources& sources,
                          const Provenance& provenance);

}  // namespace reperf
