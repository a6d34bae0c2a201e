#include "analysis/spans/span_ticks.h"

#include <algorithm>
#include <cassert>
#include <tuple>

namespace reperf {

void spread_into_ticks(Profile& profile) {
  constexpr u64 kMostTicks = 500'000;
  assert(profile.events.size() == 1);
  Weight& total = profile.events[0].total;
  u64 tick = 1;
  while (total.period / tick > kMostTicks) tick *= 10;

  std::ranges::sort(profile.samples, [](const TimedStack& a, const TimedStack& b) {
    return std::tie(a.time, a.period) < std::tie(b.time, b.period);
  });
  // Each stack's clock stands still between its spans, so that short ones add up.
  std::vector<u64> until_tick(profile.stacks.size(), tick / 2);
  LargeVector<TimedStack> ticks;
  for (const TimedStack& span : profile.samples) {
    u64& at = until_tick[span.stack];
    // The limit matters only if corrupt times have made the total overflow.
    for (; at < span.period && ticks.size() < kMostTicks + until_tick.size(); at += tick)
      ticks.push_back({span.time + at, tick, span.stack, span.offset});
    at -= std::min(at, span.period);
  }
  total = {ticks.size(), ticks.size() * tick};
  profile.samples = std::move(ticks);
}

}  // namespace reperf
