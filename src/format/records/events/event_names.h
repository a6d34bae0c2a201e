#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "format/records/events/event_attr.h"

namespace reperf {

/// An event that has the same type and config on every machine.
struct GenericEvent {
  std::string_view name;
  std::string_view alias;
  u32 type;
  u64 config;
};

/// The hardware and software events.
std::span<const GenericEvent> generic_events();
const GenericEvent* find_generic_event(std::string_view name);

/// The config of a cache event such as "L1-dcache-load-misses".
std::optional<u64> find_cache_event(std::string_view name);
std::vector<std::string> cache_event_names();

/// A name made from the attribute alone, for recordings that store none.
std::string derive_event_name(const EventAttr& attr);

}  // namespace reperf
