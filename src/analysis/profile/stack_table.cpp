#include "analysis/profile/stack_table.h"

#include <array>

namespace reperf {
namespace {

u64 pack(auto high, auto low) { return u64{static_cast<u32>(high)} << 32 | static_cast<u32>(low); }

u32 hash_of(const Place& place) {
  return static_cast<u32>(absl::HashOf(pack(place.binary, place.symbol), place.offset));
}

u32 hash_of(const StackOrigin& origin, std::span<const PlaceId> chain) {
  size_t hash = absl::HashOf(pack(origin.self, origin.comm), pack(origin.tid, origin.cpu),
                             pack(origin.event, origin.cgroup));
  for (const PlaceId place : chain) hash = absl::HashOf(hash + raw(place));
  return static_cast<u32>(hash);
}

/// Calls `add(item, its hash)` for each item. Nearly every step of a lookup misses the cache, so
/// each step is first started for a whole group.
template <class Known, class Hash, class Add>
void look_up_in_groups(size_t items, const IndexTable& table, const LargeVector<Known>& known,
                       Hash hash, Add add) {
  std::array<u32, 64> hashes;
  for (size_t first = 0; first < items; first += hashes.size()) {
    const size_t count = std::min(hashes.size(), items - first);
    for (size_t i = 0; i < count; ++i) table.prefetch(hashes[i] = hash(first + i));
    for (size_t i = 0; i < count; ++i) {
      const u32 index = table.candidate(hashes[i]);
      if (index == IndexTable::kNone) continue;
      __builtin_prefetch(known.data() + index);
      __builtin_prefetch(reinterpret_cast<const char*>(known.data() + index + 1) - 1);
    }
    for (size_t i = 0; i < count; ++i) add(first + i, hashes[i]);
  }
}

}  // namespace

void StackTable::absorb(Profile& other) {
  absorb_places(other.places);
  for (PlaceId& place : other.frames) place = own_places_[raw(place)];
  for (Stack& stack : other.stacks) stack.origin.self = own_places_[raw(stack.origin.self)];
  absorb_stacks(other);
  for (const TimedStack& sample : other.samples)
    profile_.samples.push_back(
        {sample.time, sample.period, own_stacks_[sample.stack], sample.offset});
  for (const Hit& hit : other.hits)
    hits_[{pack(own_places_[raw(hit.function)], hit.offset), hit.event}] += hit.weight;
  profile_.totals.resize(std::max(profile_.totals.size(), other.totals.size()));
  for (size_t event = 0; event < other.totals.size(); ++event)
    profile_.totals[event] += std::exchange(other.totals[event], {});
  other.places.clear();
  other.frames.clear();
  other.stacks.clear();
  other.samples.clear();
  other.hits.clear();
}

void StackTable::absorb_places(std::span<const Place> places) {
  LargeVector<Place>& known = profile_.places;
  own_places_.resize(places.size());
  look_up_in_groups(
      places.size(), place_indexes_, known, [&](size_t item) { return hash_of(places[item]); },
      [&](size_t item, u32 hash) {
        const u32 index =
            place_indexes_.find_or_add(hash, static_cast<u32>(known.size()),
                                       [&](u32 at) { return known[at] == places[item]; });
        if (index == known.size()) known.push_back(places[item]);
        own_places_[item] = PlaceId{index};
      });
}

void StackTable::absorb_stacks(const Profile& other) {
  LargeVector<Stack>& known = profile_.stacks;
  own_stacks_.resize(other.stacks.size());
  const auto hash_stack = [&](size_t item) {
    return hash_of(other.stacks[item].origin, other.chain(other.stacks[item]));
  };
  const auto add_stack = [&](size_t item, u32 hash) {
    const Stack& stack = other.stacks[item];
    const std::span<const PlaceId> chain = other.chain(stack);
    const u32 index = stack_indexes_.find_or_add(hash, static_cast<u32>(known.size()), [&](u32 at) {
      return known[at].origin == stack.origin &&
             std::ranges::equal(profile_.chain(known[at]), chain);
    });
    if (index == known.size()) {
      known.push_back({stack.origin, static_cast<u32>(profile_.frames.size()), stack.frame_count});
      profile_.frames.insert(profile_.frames.end(), chain.begin(), chain.end());
    }
    known[index].weight += stack.weight;
    own_stacks_[item] = index;
  };
  look_up_in_groups(other.stacks.size(), stack_indexes_, known, hash_stack, add_stack);
}

Profile StackTable::take() {
  StackTable table = std::exchange(*this, {});
  for (const auto& [key, weight] : table.hits_)
    table.profile_.hits.push_back({key.second, static_cast<u32>(key.first),
                                   PlaceId{static_cast<u32>(key.first >> 32)}, weight});
  return std::move(table.profile_);
}

}  // namespace reperf
