#include "analysis/profile/stack_table.h"

#include <array>
#include <cassert>

#include "analysis/profile/tidying.h"

namespace reperf {
namespace {

u64 pack(auto high, auto low) { return u64{static_cast<u32>(high)} << 32 | static_cast<u32>(low); }

u32 hash_of(const Place& place) {
  return static_cast<u32>(absl::HashOf(pack(place.binary, place.symbol), place.offset));
}

u32 hash_of(const StackOrigin& origin, std::span<const PlaceId> chain) {
  size_t hash = absl::HashOf(pack(origin.self, origin.labels), origin.event);
  for (const PlaceId place : chain) hash = absl::HashOf(hash + raw(place));
  return static_cast<u32>(hash);
}

u32 hash_of(const LabelSet& labels) {
  size_t hash = 0;
  for (const Label& label : labels) hash = absl::HashOf(hash, label.number, label.text);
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

LabelSetId StackTable::intern(LabelSet labels) {
  std::vector<LabelSet>& known = profile_.label_sets;
  const u32 index = label_indexes_.find_or_add(hash_of(labels), static_cast<u32>(known.size()),
                                               [&](u32 at) { return known[at] == labels; });
  if (index == known.size()) known.push_back(std::move(labels));
  return LabelSetId{index};
}

LabelSetId StackTable::add(LabelSet labels) {
  profile_.label_sets.push_back(std::move(labels));
  return LabelSetId{static_cast<u32>(profile_.label_sets.size() - 1)};
}

void StackTable::keep(const Binary& binary) {
  const size_t id = raw(binary.id());
  if (id >= profile_.binaries.size()) profile_.binaries.resize(id + 1);
  if (!profile_.binaries[id]) profile_.binaries[id] = binary.shared_from_this();
  // The catalog gives an id to another binary only once nobody holds the first.
  assert(profile_.binaries[id].get() == &binary);
}

void StackTable::absorb_batch(StackSet& batch) {
  absorb_places(batch.places);
  for (PlaceId& place : batch.frames) place = own_places_[raw(place)];
  for (Stack& stack : batch.stacks) stack.origin.self = own_places_[raw(stack.origin.self)];
  absorb_stacks(batch);
  for (const TimedStack& sample : batch.samples)
    profile_.samples.push_back(
        {sample.time, sample.period, own_stacks_[sample.stack], sample.offset});
  for (const auto& [origin, offset, weight] : batch.hits)
    hits_[{origin.event, origin.labels, own_places_[raw(origin.self)], offset}] += weight;
  batch.places.clear();
  batch.frames.clear();
  batch.stacks.clear();
  batch.samples.clear();
  batch.hits.clear();
}

void StackTable::absorb(Profile other) {
  std::vector<LabelSetId> own_labels;
  own_labels.reserve(other.label_sets.size());
  for (LabelSet& labels : other.label_sets) own_labels.push_back(intern(std::move(labels)));
  renumber_labels(other, own_labels);
  for (const auto& binary : other.binaries) {
    if (binary) keep(*binary);
  }
  profile_.synthetic_frames.merge(other.synthetic_frames);
  absorb_batch(other);

  for (size_t event = 0; event < std::min(other.events.size(), profile_.events.size()); ++event) {
    other.events[event].total += profile_.events[event].total;
    other.events[event].latency += profile_.events[event].latency;
  }
  profile_.events = std::move(other.events);
  profile_.groups = std::move(other.groups);
  profile_.losses = other.losses;
  profile_.grain = other.grain;
  profile_.label_keys = std::move(other.label_keys);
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

void StackTable::absorb_stacks(const StackSet& other) {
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

Profile StackTable::take(unsigned jobs) {
  Profile profile = take_unsorted();
  sort_labels(profile, jobs);
  return profile;
}

Profile StackTable::take_unsorted() {
  StackTable table = std::exchange(*this, {});
  for (const auto& [key, weight] : table.hits_) {
    const auto [event, labels, place, offset] = key;
    table.profile_.hits.push_back({{event, labels, place}, offset, weight});
  }
  return std::move(table.profile_);
}

}  // namespace reperf
