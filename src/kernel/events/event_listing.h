#pragma once

#include <string>
#include <vector>

#include "format/listed_event.h"
#include "kernel/events/event_sources.h"

namespace reperf {

struct ListingOptions {
  /// Long descriptions, and a vendor event once for each box that has it.
  bool in_full = false;
  bool with_deprecated = false;
  /// If it is not empty, a vendor event is listed only if one of these has it.
  std::vector<const Pmu*> pmus;
  /// Hears why an event is left out. May be null.
  Notify explain;
};

/// The events of one kind that this machine has, sorted by name. Hardware and cache events are
/// listed only if they open. Throws if tracepoints are asked for and tracefs cannot be read.
std::vector<ListedEvent> list_events(EventKind kind, const EventSources& sources,
                                     const ListingOptions& options);

}  // namespace reperf
