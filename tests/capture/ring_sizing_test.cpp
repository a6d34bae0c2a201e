#include "capture/sampling/ring_sizing.h"

#include <gtest/gtest.h>

#include "kernel/opening/ring.h"

namespace reperf {
namespace {

TEST(RingSizing, OnlyEventsThatComeFastGetLargeRings) {
  EventSpec clock{
      .attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK, .period = 4000}};
  clock.attr.set(AttrFlag::freq);
  EventSpec tracepoint{.attr = {.type = PERF_TYPE_TRACEPOINT, .period = 1}};
  EXPECT_EQ(wanted_ring_size({clock}), kDefaultRingSize);
  EXPECT_EQ(wanted_ring_size({clock, tracepoint}), 16 * kMiB);
  tracepoint.attr.set(AttrFlag::write_backward);
  EXPECT_EQ(wanted_ring_size({tracepoint}), kDefaultRingSize);
}

TEST(RingSizing, SteadySamplesMayFillHalfOfARingThatSuitsTheirRate) {
  EventSpec clock{.attr = {.type = PERF_TYPE_SOFTWARE,
                           .config = PERF_COUNT_SW_CPU_CLOCK,
                           .period = 20'000,
                           .sample_type = PERF_SAMPLE_CALLCHAIN}};
  clock.attr.set(AttrFlag::freq);
  const EventSpec tracepoint{.attr = {.type = PERF_TYPE_TRACEPOINT, .period = 1}};
  EXPECT_EQ(wanted_ring_size({clock}), kMiB);
  EXPECT_TRUE(fills_rings_evenly({clock}));
  EXPECT_FALSE(fills_rings_evenly({clock, tracepoint}));
  clock.attr.set(AttrFlag::context_switch);
  EXPECT_FALSE(fills_rings_evenly({clock}));
}

TEST(RingSizing, RingsFitTheMachineAndTheUser) {
  constexpr u64 kPlenty = u64{1} << 40;
  EXPECT_EQ(affordable_ring_size(16 * kMiB, {8, kPlenty}), 16 * kMiB);
  EXPECT_EQ(affordable_ring_size(16 * kMiB, {192, kPlenty}), kMiB);
  EXPECT_EQ(affordable_ring_size(16 * kMiB, {1024, kPlenty}), kDefaultRingSize);
  EXPECT_EQ(affordable_ring_size(16 * kMiB, {2, 256 * kMiB}), 4 * kMiB);
  EXPECT_EQ(affordable_ring_size(16 * kMiB, {2, kPlenty, 7 * kMiB}), 2 * kMiB);
  EXPECT_EQ(affordable_ring_size(16 * kMiB, {2, kPlenty, 0}), kDefaultRingSize);
}

}  // namespace
}  // namespace reperf
