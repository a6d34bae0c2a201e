#include "analysis/profile/stacks/chain_edits.h"

#include <absl/container/flat_hash_map.h>

#include "analysis/keys/keys.h"
#include "analysis/profile/tidying.h"

namespace reperf {

void drop_callees(Profile& profile, const Pattern& functions) {
  std::vector<bool> fits;
  for (const Place& place : profile.places) {
    fits.push_back(place.named() && !place.is_synthetic() &&
                   profile.kind(place) != CodeKind::inlined &&
                   functions.matches(profile.name(place)));
  }
  for (Stack& stack : profile.stacks) {
    const std::span<const PlaceId> chain = profile.chain(stack);
    u32 end = stack.frame_count;
    while (end > 0 && !fits[raw(chain[end - 1])]) --end;
    if (end == 0) continue;
    stack.origin.self = chain[end - 1];
    stack.first_frame += end - 1;
    stack.frame_count -= end - 1;
  }
}

void borrow_chains(Profile& profile, const EventList& events) {
  const auto event_of = [&](const TimedStack& sample) {
    return profile.stacks[sample.stack].origin.event;
  };
  // At equal times, lenders come first.
  const auto order = [&](const TimedStack& sample) {
    return std::tuple(sample.time, !events[event_of(sample)].has_chains(), event_of(sample));
  };
  std::sort(profile.samples.begin(), profile.samples.end(),
            [&](const TimedStack& a, const TimedStack& b) { return order(a) < order(b); });

  absl::flat_hash_map<i64, u32> lender_of_thread;
  absl::flat_hash_map<std::pair<u32, u32>, u32> joined_stacks;
  for (TimedStack& sample : profile.samples) {
    const StackOrigin origin = profile.stacks[sample.stack].origin;
    const i64 thread = profile.label(origin.labels, kThreadKey).number;
    if (events[origin.event].has_chains()) {
      lender_of_thread[thread] = sample.stack;
      continue;
    }
    const auto lender = lender_of_thread.find(thread);
    if (lender == lender_of_thread.end()) continue;
    const auto [joined, added] = joined_stacks.try_emplace({sample.stack, lender->second},
                                                           static_cast<u32>(profile.stacks.size()));
    if (added) {
      const Stack lent = profile.stacks[lender->second];
      profile.stacks.push_back({origin, lent.first_frame, lent.frame_count, {}});
    }
    Weight& left = profile.stacks[std::exchange(sample.stack, joined->second)].weight;
    left = {left.samples - 1, left.period - sample.period};
    profile.stacks[sample.stack].weight += {1, sample.period};
  }
  drop_unused(profile);
}

}  // namespace reperf
