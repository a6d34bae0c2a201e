#pragma once

#include <optional>

#include "format/event_spec.h"

namespace reperf {

/// What a machine can spare for rings.
struct RingBudget {
  u64 rings = 1;
  u64 physical_memory = 0;
  /// What this user may lock, less what other rings need; nothing if there is no limit.
  std::optional<u64> lockable;
};

/// The ring that these events need so that a reader that is some 50 ms late loses nothing.
u64 wanted_ring_size(const EventSpecs& events);
/// Whether all samples are small and come at a steady rate, as a clock's do.
bool fills_rings_evenly(const EventSpecs& events);

u64 physical_memory();

/// The largest power of two up to `wanted` that the budget allows, but at least kDefaultRingSize.
u64 affordable_ring_size(u64 wanted, const RingBudget& budget);

}  // namespace reperf
