#include "analysis/stack_table.h"

namespace reperf {

bool StackTable::EntryEqual::operator()(const Entry& entry, const Probe& probe) const {
  if (entry.hash != probe.hash) return false;
  const Stack& stack = profile->stacks[entry.stack];
  const auto chain = profile->chain(stack);
  return stack.origin == probe.origin &&
         std::equal(chain.begin(), chain.end(), probe.chain.begin(), probe.chain.end());
}

void StackTable::add(const StackOrigin& origin, std::span<const PlaceId> chain,
                     const Weight& weight) {
  const auto pack = [](auto high, auto low) {
    return u64{static_cast<u32>(high)} << 32 | static_cast<u32>(low);
  };
  size_t hash =
      absl::HashOf(pack(origin.self, origin.comm), pack(origin.tid, origin.cpu), origin.event);
  for (const PlaceId place : chain) hash = absl::HashOf(hash + raw(place));
  const Probe probe{static_cast<u32>(hash), origin, chain};
  const auto entry = entries_.lazy_emplace(probe, [&](const auto& construct) {
    construct(Entry{probe.hash, static_cast<u32>(profile_.stacks.size())});
    profile_.stacks.push_back(
        {origin, static_cast<u32>(profile_.frames.size()), static_cast<u32>(chain.size())});
    profile_.frames.insert(profile_.frames.end(), chain.begin(), chain.end());
  });
  profile_.stacks[entry->stack].weight += weight;
}

void StackTable::absorb(const Profile& other) {
  std::vector<PlaceId> own_ids;
  own_ids.reserve(other.places.size());
  for (const Place& place : other.places) own_ids.push_back(intern(place));
  std::vector<PlaceId> chain;
  for (const Stack& stack : other.stacks) {
    chain.clear();
    for (const PlaceId place : other.chain(stack)) chain.push_back(own_ids[raw(place)]);
    StackOrigin origin = stack.origin;
    origin.self = own_ids[raw(origin.self)];
    add(origin, chain, stack.weight);
  }
  for (u32 event = 0; event < other.totals.size(); ++event)
    add_to_total(EventIndex{event}, other.totals[event]);
}

Profile StackTable::take() {
  place_ids_ = {};
  entries_.clear();
  return std::move(profile_);
}

}  // namespace reperf
