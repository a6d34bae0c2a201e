#include "analysis/spans/sinks/span_ticks.h"

#include <algorithm>
#include <cassert>
#include <tuple>

namespace reperf {

void spread_into_ticks(Profile& profile, EventIndex event, u64 shortest_tick) {
  constexpr u64 kMostTicks = 500'000;
  std::erase_if(profile.samples, [&](const TimedStack& span) {
    return profile.stacks[span.stack].origin.event != event;
  });
  Weight& total = profile.events[raw(event)].total;
  u64 tick = shortest_tick;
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
