#include "analysis/stack_table.h"

namespace reperf {
namespace {

bool is_same(const Profile& profile, u32 index, const StackOrigin& origin,
             std::span<const PlaceId> chain) {
  const Stack& stack = profile.stacks[index];
  return stack.origin == origin && stack.frame_count == chain.size() &&
         std::equal(chain.begin(), chain.end(), profile.chain(stack).begin());
}

size_t hash_of(const StackOrigin& origin, std::span<const PlaceId> chain) {
  const auto pack = [](auto high, auto low) {
    return u64{static_cast<u32>(high)} << 32 | static_cast<u32>(low);
  };
  size_t hash =
      absl::HashOf(pack(origin.self, origin.comm), pack(origin.tid, origin.cpu), origin.event);
  for (const PlaceId place : chain) hash = absl::HashOf(hash + raw(place));
  return hash;
}

}  // namespace

bool StackTable::EntryEqual::operator()(const Entry& entry, const Probe& probe) const {
  return entry.hash == probe.hash && is_same(*profile, entry.stack, probe.origin, probe.chain);
}

u32 StackTable::add(const StackOrigin& origin, std::span<const PlaceId> chain,
                    const Weight& weight) {
  u32 index = first_stacks_[raw(origin.self)];
  if (index == kNoStack) {
    index = first_stacks_[raw(origin.self)] = append(origin, chain);
  } else if (!is_same(profile_, index, origin, chain)) {
    const Probe probe{static_cast<u32>(hash_of(origin, chain)), origin, chain};
    index = entries_
                .lazy_emplace(probe,
                              [&](const auto& construct) {
                                construct(Entry{probe.hash, append(origin, chain)});
                              })
                ->stack;
  }
  profile_.stacks[index].weight += weight;
  return index;
}

u32 StackTable::append(const StackOrigin& origin, std::span<const PlaceId> chain) {
  profile_.stacks.push_back(
      {origin, static_cast<u32>(profile_.frames.size()), static_cast<u32>(chain.size())});
  profile_.frames.insert(profile_.frames.end(), chain.begin(), chain.end());
  return static_cast<u32>(profile_.stacks.size() - 1);
}

void StackTable::absorb(const Profile& other) {
  std::vector<PlaceId> own_ids;
  own_ids.reserve(other.places.size());
  for (const Place& place : other.places) own_ids.push_back(intern(place));
  std::vector<PlaceId> chain;
  std::vector<u32> own_stacks;
  own_stacks.reserve(other.stacks.size());
  for (const Stack& stack : other.stacks) {
    chain.clear();
    for (const PlaceId place : other.chain(stack)) chain.push_back(own_ids[raw(place)]);
    StackOrigin origin = stack.origin;
    origin.self = own_ids[raw(origin.self)];
    own_stacks.push_back(add(origin, chain, stack.weight));
  }
  profile_.samples.reserve(profile_.samples.size() + other.samples.size());
  for (const TimedStack& sample : other.samples)
    add_time({sample.time, sample.period, own_stacks[sample.stack], sample.offset});
  for (const Hit& hit : other.hits)
    profile_.hits.push_back({hit.event, hit.offset, own_ids[raw(hit.function)], hit.weight});
  for (u32 event = 0; event < other.totals.size(); ++event)
    add_to_total(EventIndex{event}, other.totals[event]);
}

Profile StackTable::take() {
  for (const auto& [key, weight] : std::exchange(hits_, {}))
    profile_.hits.push_back({key.second, static_cast<u32>(key.first),
                             PlaceId{static_cast<u32>(key.first >> 32)}, weight});
  place_ids_ = {};
  entries_.clear();
  return std::move(profile_);
}

}  // namespace reperf
