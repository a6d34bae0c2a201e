#include "analysis/profile/stacks/stack_table.h"

#include <absl/hash/hash.h>

#include <array>
#include <cassert>

#include "analysis/profile/tidying.h"

namespace reperf {
namespace {

u64 pack(auto high, auto low) { return u64{static_cast<u32>(high)} << 32 | static_cast<u32>(low); }

u32 hash_of(const Place& place) {
  return static_cast<u32>(absl::HashOf(pack(place.binary, place.symbol), place.offset));
}

[[gnu::always_inline]] inline u32 hash_of(const StackOrigin& origin,
                                          std::span<const PlaceId> chain) {
  size_t hash = absl::HashOf(pack(origin.self, origin.labels), origin.event);
  for (; chain.size() >= 2; chain = chain.subspan(2))
    hash = absl::HashOf(hash + pack(chain[0], chain[1]));
  return static_cast<u32>(chain.empty() ? hash : absl::HashOf(hash + raw(chain[0])));
}

/// Calls `add(item, its hash)` for each item. Nearly every step of a lookup misses the cache, so
/// each step is first started for a whole group.
template <class Known, class Hash, class Add>
void look_up_in_groups(size_t items, const IndexTable& table, const LargeVector<Known>& known,
                       const LargeVector<PlaceId>& frames, Hash hash, Add add) {
  std::array<u32, 64> hashes;
  for (size_t first = 0; first < items; first += hashes.size()) {
    const size_t count = std::min(hashes.size(), items - first);
    for (size_t i = 0; i < count; ++i) table.prefetch(hashes[i] = hash(first + i));
    for (size_t i = 0; i < count; ++i) {
      const size_t index = std::min<size_t>(table.candidate(hashes[i]), known.size());
      __builtin_prefetch(known.data() + index);
      if (sizeof(Known) > 16) __builtin_prefetch(known.data() + std::min(index + 1, known.size()));
    }
    if constexpr (std::is_same_v<Known, Stack>) {
      for (size_t i = 0; i < count && !frames.empty(); ++i) {
        const Stack& stack = known[std::min<size_t>(table.candidate(hashes[i]), known.size() - 1)];
        __builtin_prefetch(frames.data() + stack.first_frame);
        __builtin_prefetch(frames.data() + stack.first_frame + stack.frame_count);
      }
    }
    for (size_t i = 0; i < count; ++i) add(first + i, hashes[i]);
  }
}

}  // namespace

u32 hash_of_labels(const LabelSet& labels) {
  size_t hash = 0;
  for (const Label& label : labels) hash = absl::HashOf(hash, label.number, label.text);
  return static_cast<u32>(hash);
}

LabelSetId StackTable::intern(LabelSet labels) {
  std::vector<LabelSet>& known = profile_.label_sets;
  const u32 index =
      label_indexes_.find_or_add(hash_of_labels(labels), static_cast<u32>(known.size()),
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
  for (PlaceId& place : batch.frames) {
    // Without a branch, since the two kinds alternate in no predictable way.
    const auto is_known = static_cast<u32>(static_cast<i32>(place) >> 31);
    const PlaceId own = own_places_[raw(place) & ~is_known];
    place = PlaceId{(raw(own) & ~is_known) | (raw(place) & is_known & ~kKnownPlace)};
  }
  for (Stack& stack : batch.stacks) stack.origin.self = own_places_[raw(stack.origin.self)];
  batch.frames.empty() ? absorb_flat_stacks(batch.stacks)
                       : void(absorb_stacks(batch.stacks, batch.frames));
  for (const TimedStack& sample : batch.samples)
    profile_.samples.push_back(
        {sample.time, sample.period, own_stacks_[sample.stack], sample.offset});
  for (const auto& [origin, offset, weight] : batch.hits)
    absorb_hit({{origin.event, origin.labels, own_places_[raw(origin.self)]}, offset, weight});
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

[[gnu::flatten]] std::span<const PlaceId> StackTable::absorb_places(std::span<const Place> places) {
  LargeVector<Place>& known = profile_.places;
  own_places_.resize(places.size());
  look_up_in_groups(
      places.size(), place_indexes_, known, profile_.frames,
      [&](size_t item) { return hash_of(places[item]); },
      [&](size_t item, u32 hash) {
        const u32 index =
            place_indexes_.find_or_add(hash, static_cast<u32>(known.size()),
                                       [&](u32 at) { return known[at] == places[item]; });
        if (index == known.size()) known.push_back(places[item]);
        own_places_[item] = PlaceId{index};
      });
  return own_places_;
}

[[gnu::always_inline]] inline bool StackTable::has_chain(const Stack& known,
                                                         std::span<const PlaceId> chain) const {
  return known.frame_count == chain.size() &&
         (chain.empty() ||
          std::memcmp(&profile_.frames[known.first_frame], chain.data(), chain.size_bytes()) == 0);
}

[[gnu::noinline]] void StackTable::add_stack(const StackOrigin& origin,
                                             std::span<const PlaceId> chain) {
  LargeVector<Stack>& known = profile_.stacks;
  const auto own = static_cast<u32>(known.size());
  const u32 first =
      chain_indexes_ && !chain.empty()
          ? chain_indexes_->find_or_add(hash_of({}, chain), own,
                                        [&](u32 at) { return has_chain(known[at], chain); })
          : own;
  known.push_back(
      {origin, first == own ? static_cast<u32>(profile_.frames.size()) : known[first].first_frame,
       static_cast<u32>(chain.size())});
  if (first == own) profile_.frames.insert(profile_.frames.end(), chain.begin(), chain.end());
}

[[gnu::always_inline]] inline u32 StackTable::find_or_add(const Stack& stack,
                                                          std::span<const PlaceId> chain,
                                                          u32 hash) {
  const LargeVector<Stack>& known = profile_.stacks;
  const u32 index = stack_indexes_.find_or_add(hash, static_cast<u32>(known.size()), [&](u32 at) {
    return known[at].origin == stack.origin && has_chain(known[at], chain);
  });
  if (index == known.size()) add_stack(stack.origin, chain);
  return index;
}

[[gnu::flatten]] std::span<const u32> StackTable::absorb_stacks(std::span<const Stack> stacks,
                                                                std::span<const PlaceId> frames) {
  own_stacks_.resize(stacks.size());
  const auto chain_of = [&](size_t item) {
    return frames.subspan(stacks[item].first_frame, stacks[item].frame_count);
  };
  look_up_in_groups(
      stacks.size(), stack_indexes_, profile_.stacks, profile_.frames,
      [&](size_t item) { return hash_of(stacks[item].origin, chain_of(item)); },
      [&](size_t item, u32 hash) {
        own_stacks_[item] = find_or_add(stacks[item], chain_of(item), hash);
        profile_.stacks[own_stacks_[item]].weight += stacks[item].weight;
      });
  return own_stacks_;
}

void StackTable::absorb_flat_stacks(std::span<const Stack> stacks) {
  LargeVector<Stack>& known = profile_.stacks;
  own_stacks_.resize(stacks.size());
  last_flat_stacks_.resize(profile_.places.size(), IndexTable::kNone);
  for (size_t item = 0; item < stacks.size(); ++item) {
    own_stacks_[item] = last_flat_stacks_[raw(stacks[item].origin.self)];
    __builtin_prefetch(known.data() + std::min<size_t>(own_stacks_[item], known.size()));
  }
  std::array<u32, 64> missed;
  std::array<u32, missed.size()> hashes;
  for (u32 item = 0; item < stacks.size();) {
    size_t count = 0;
    for (; item < stacks.size() && count < missed.size(); ++item) {
      const u32 index = own_stacks_[item];
      if (index != IndexTable::kNone && known[index].origin == stacks[item].origin) {
        known[index].weight += stacks[item].weight;
      } else {
        stack_indexes_.prefetch(hashes[count] = hash_of(stacks[item].origin, {}));
        missed[count++] = item;
      }
    }
    for (size_t at = 0; at < count; ++at)
      __builtin_prefetch(known.data() +
                         std::min<size_t>(stack_indexes_.candidate(hashes[at]), known.size()));
    for (size_t at = 0; at < count; ++at) {
      const Stack& stack = stacks[missed[at]];
      const u32 index = own_stacks_[missed[at]] = find_or_add(stack, {}, hashes[at]);
      known[index].weight += stack.weight;
      last_flat_stacks_[raw(stack.origin.self)] = index;
    }
  }
}

void StackTable::absorb_hit(const Hit& hit) {
  LargeVector<Hit>& known = profile_.hits;
  const auto hash = static_cast<u32>(absl::HashOf(hash_of(hit.origin, {}), hit.offset));
  const u32 index = hit_indexes_.find_or_add(hash, static_cast<u32>(known.size()), [&](u32 at) {
    return known[at].origin == hit.origin && known[at].offset == hit.offset;
  });
  if (index == known.size()) known.push_back({hit.origin, hit.offset});
  known[index].weight += hit.weight;
}

size_t StackTable::bytes() const {
  return std::span(profile_.places).size_bytes() + std::span(profile_.frames).size_bytes() +
         std::span(profile_.stacks).size_bytes() + std::span(profile_.hits).size_bytes() +
         place_indexes_.bytes() + stack_indexes_.bytes() + hit_indexes_.bytes();
}

void StackTable::drop_indexes() {
  Profile profile = take_unsorted();
  profile_ = std::move(profile);
}

Profile StackTable::take(unsigned jobs) {
  Profile profile = take_unsorted();
  sort_labels(profile, jobs);
  return profile;
}

Profile StackTable::take_unsorted() {
  StackTable empty;
  if (chain_indexes_) empty.share_chains();
  return std::exchange(*this, std::move(empty)).profile_;
}

}  // namespace reperf
