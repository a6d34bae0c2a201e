#pragma once

#include <string>
#include <vector>
#include "kernel/events/event_sources.h"

namespace reperf {

/// Sources that also know uprobe:, uretprobe: and usdt:. They must outlive the events that are
/// opened from them, since the probes go when they do.
EventSources sources_with_probes();

/// The events that KIND:BINARY or KIND:BINARY:PATTERN could name, in order.
std::vector<std::string> list_probe_events(ProbeKind kind, std::string_view text);

}  // namespace reperf
