#pragma once

#include <array>

#include <memory>
#include "format/event_spec.h"
#include "kernel/events/pmu.h"
#include "kernel/events/probe_source.h"
#include "kernel/events/tracefs.h"
#include "kernel/events/vendor/vendor_events.h"
#include "kernel/events/vendor/vendor_tables.h"

namespace reperf {

/// Where event names come from. Nothing is read until a name needs it.
struct EventSources {
  PmuCatalog pmus;
  Tracefs tracefs;
  VendorEvents vendor;
  /// Null where probes cannot be named.
  std::shared_ptr<ProbeSource> probes;
  VendorTables tables;
};

constexpr auto kToolEvents = std::to_array<std::pair<std::string_view, ToolEvent>>({
    {"duration_time", ToolEvent::duration},
    {"user_time", ToolEvent::user_time},
    {"system_time", ToolEvent::system_time},
});

}  // namespace reperf
