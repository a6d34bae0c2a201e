#include "capture/sampling/ring_sizing.h"

#include <algorithm>
#include <bit>

#include <unistd.h>
#include "capture/unwinding/copy_plan.h"
#include "kernel/opening/ring.h"

namespace reperf {
namespace {

/// A storm of tracepoints writes about 300 MB a second on each CPU.
constexpr u64 kStormRingSize = 16 * kMiB;
constexpr u64 kBriskRingSize = 4 * kMiB;
constexpr u64 kLongSamplesRingSize = kMiB;
/// The kernel clears every page of a ring at the start, and this much takes about 0.1 s.
constexpr u64 kMostInAllRings = 256 * kMiB;
constexpr u64 kLeastMemoryPerRingByte = 32;

u64 ring_size_for(const EventAttr& attr) {
  constexpr u64 kBriskFrequency = 25'000;
  constexpr u64 kBriskLongSamples = 10'000;
  constexpr u64 kStormPeriod = 100;
  // An overwritten ring's size is how much is kept, and no matter of speed.
  if (attr.period == 0 || attr.is_dummy() || attr.has(AttrFlag::write_backward))
    return kDefaultRingSize;
  const bool has_frequency = attr.has(AttrFlag::freq);
  if (attr.has(AttrFlag::context_switch) || (!has_frequency && attr.period < kStormPeriod))
    return kStormRingSize;
  const auto exceeds = [&](u64 frequency) {
    return has_frequency ? attr.period > frequency
                         : attr.is_clock() && attr.period < kNanosPerSecond / frequency;
  };
  if (exceeds(kBriskFrequency) || attr.samples(PERF_SAMPLE_STACK_USER)) return kBriskRingSize;
  const bool has_long_samples = attr.samples(PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK);
  return has_long_samples && exceeds(kBriskLongSamples) ? kLongSamplesRingSize : kDefaultRingSize;
}

bool may_come_in_bursts(const EventSpec& event) {
  const EventAttr& attr = event.attr;
  if (attr.has(AttrFlag::context_switch) || attr.samples(PERF_SAMPLE_STACK_USER)) return true;
  if (attr.period == 0 || attr.is_dummy() || attr.is_clock()) return false;
  return !event.on_core || !attr.has(AttrFlag::freq);
}

}  // namespace

u64 wanted_ring_size(const EventSpecs& events) {
  u64 size = kDefaultRingSize;
  for (const EventSpec& event : events) size = std::max(size, ring_size_for(event.attr));
  constexpr u64 kLateReadersPerSecond = 20;
  return std::max(size, std::bit_ceil(wanted_copy_rate(events) / kLateReadersPerSecond));
}

bool fills_rings_evenly(const EventSpecs& events) {
  return std::ranges::none_of(events, may_come_in_bursts);
}

u64 physical_memory() { return ::sysconf(_SC_PHYS_PAGES) * page_size(); }

u64 affordable_ring_size(u64 wanted, const RingBudget& budget) {
  const u64 total = std::min({kMostInAllRings, budget.physical_memory / kLeastMemoryPerRingByte,
                              budget.lockable.value_or(kMostInAllRings)});
  return std::max(kDefaultRingSize, std::min(wanted, std::bit_floor(total / budget.rings)));
}

}  // namespace reperf
