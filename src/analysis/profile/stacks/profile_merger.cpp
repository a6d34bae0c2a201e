#include "analysis/profile/stacks/profile_merger.h"

#include <bit>

#include "analysis/profile/tidying.h"
#include "base/threads/parallel.h"

namespace reperf {
namespace {

[[noreturn]] void throw_too_many_stacks() {
  throw Error("the recording has too many distinct stacks", "Choose a part of it with --time.");
}

/// Where the items of a shard start in the joined profile.
struct ShardStarts {
  u32 label_sets = 0;
  u32 places = 0;
  u32 stacks = 0;
  u32 frames = 0;
};

}  // namespace

ProfileMerger::ProfileMerger(unsigned jobs)
    : jobs_(jobs),
      // Enough that a worker seldom finds all that it still needs locked.
      shard_bits_(jobs <= 2   ? 3
                  : jobs <= 8 ? 5
                              : 6),
      shards_(size_t{1} << shard_bits_) {
  for (Shard& shard : shards_) shard.table.share_chains();
}

template <class Items, class Hash>
ProfileMerger::Hands ProfileMerger::deal(const Items& items, Hash hash) const {
  Hands hands(shards_.size());
  for (std::vector<u32>& hand : hands) hand.reserve(items.size() / hands.size());
  for (u32 index = 0; index < items.size(); ++index)
    hands[hash(items[index]) * kOddMixer >> (64 - shard_bits_)].push_back(index);
  return hands;
}

template <class Add>
void ProfileMerger::add_to_shards(const Hands& hands, Add add) {
  std::deque<size_t> waiting;
  for (size_t shard = 0; shard < hands.size(); ++shard) {
    if (!hands[shard].empty()) waiting.push_back(shard);
  }
  for (size_t refusals = 0; !waiting.empty(); waiting.pop_front()) {
    const size_t shard = waiting.front();
    std::unique_lock lock(shards_[shard].mutex, std::try_to_lock);
    if (!lock && ++refusals < waiting.size()) {
      waiting.push_back(shard);
      continue;
    }
    if (!lock) lock.lock();
    refusals = 0;
    add(shards_[shard].table, shard, hands[shard]);
  }
}

u32 ProfileMerger::shared_id(size_t shard, u32 index) const {
  if (index >> (31 - shard_bits_) != 0) throw_too_many_stacks();
  return index << shard_bits_ | static_cast<u32>(shard);
}

void ProfileMerger::absorb_labels(Profile& part) {
  std::vector<LabelSetId> ids(part.label_sets.size());
  add_to_shards(deal(part.label_sets, hash_of_labels),
                [&](StackTable& table, size_t shard, std::span<const u32> own) {
                  for (const u32 index : own) {
                    const LabelSetId id = table.intern(std::move(part.label_sets[index]));
                    ids[index] = LabelSetId{shared_id(shard, raw(id))};
                  }
                });
  renumber_labels(part, ids);
}

void ProfileMerger::absorb_places(Profile& part) {
  LargeVector<PlaceId> ids(part.places.size());
  std::vector<Place> places;
  const auto hash = [](const Place& place) {
    return (u64{raw(place.binary)} << 32 | raw(place.symbol)) + place.offset * kOddMixer;
  };
  add_to_shards(deal(part.places, hash),
                [&](StackTable& table, size_t shard, std::span<const u32> own) {
                  places.clear();
                  for (const u32 index : own) places.push_back(part.places[index]);
                  const std::span<const PlaceId> found = table.absorb_places(places);
                  for (size_t at = 0; at < own.size(); ++at)
                    ids[own[at]] = PlaceId{shared_id(shard, raw(found[at]))};
                });
  renumber_places(part, ids);
}

void ProfileMerger::absorb_stacks(Profile& part) {
  constexpr size_t kStacksAtOnce = 1024;
  std::vector<u32> ids(part.samples.empty() ? 0 : part.stacks.size());
  std::vector<Stack> stacks;
  const auto add_stacks = [&](StackTable& table, size_t shard, std::span<const u32> own) {
    for (; !own.empty(); own = own.subspan(stacks.size())) {
      stacks.clear();
      for (const u32 index : own.first(std::min(own.size(), kStacksAtOnce))) {
        stacks.push_back(part.stacks[index]);
        __builtin_prefetch(part.frames.data() + stacks.back().first_frame);
      }
      const std::span<const u32> found = table.absorb_stacks(stacks, part.frames);
      for (size_t at = 0; at < found.size() && !ids.empty(); ++at)
        ids[own[at]] = shared_id(shard, found[at]);
    }
  };
  // Without the labels, so that equal chains meet.
  const auto hash = [](const auto& item) { return u64{raw(item.origin.self)}; };
  add_to_shards(deal(part.stacks, hash), add_stacks);
  add_to_shards(deal(part.hits, hash), [&](StackTable& table, size_t, std::span<const u32> own) {
    for (const u32 index : own) table.absorb_hit(part.hits[index]);
  });
  for (TimedStack& sample : part.samples) sample.stack = ids[sample.stack];
}

void ProfileMerger::absorb(Profile part) {
  absorb_labels(part);
  absorb_places(part);
  absorb_stacks(part);
  const std::scoped_lock lock(mutex_);
  rest_.binaries.resize(std::max(rest_.binaries.size(), part.binaries.size()));
  for (size_t id = 0; id < part.binaries.size(); ++id) {
    if (part.binaries[id]) rest_.binaries[id] = std::move(part.binaries[id]);
  }
  rest_.synthetic_frames.merge(part.synthetic_frames);
  rest_.samples.insert(rest_.samples.end(), part.samples.begin(), part.samples.end());
}

Profile ProfileMerger::join(bool empties_shards) {
  std::vector<ShardStarts> starts(1);
  std::vector<size_t> first_hits(1);
  u64 frames = 0;
  for (Shard& shard : shards_) {
    if (empties_shards) shard.table.drop_indexes();
    const Profile& own = shard.table.profile();
    const ShardStarts last = starts.back();
    if ((frames += own.frames.size()) >> 32 != 0) throw_too_many_stacks();
    starts.push_back({last.label_sets + static_cast<u32>(own.label_sets.size()),
                      last.places + static_cast<u32>(own.places.size()),
                      last.stacks + static_cast<u32>(own.stacks.size()), static_cast<u32>(frames)});
    first_hits.push_back(first_hits.back() + own.hits.size());
  }
  const auto joined_id = [&](u32 id, u32 ShardStarts::*start) {
    return starts[id & (shards_.size() - 1)].*start + (id >> shard_bits_);
  };
  const auto joined_place = [&](PlaceId id) {
    return PlaceId{joined_id(raw(id), &ShardStarts::places)};
  };
  const auto joined_origin = [&](const StackOrigin& origin) {
    return StackOrigin{origin.event,
                       LabelSetId{joined_id(raw(origin.labels), &ShardStarts::label_sets)},
                       joined_place(origin.self)};
  };

  Profile all = empties_shards ? std::exchange(rest_, {}) : rest_;
  all.label_sets.resize(starts.back().label_sets);
  // These pages are first touched below, while the shards are given back.
  all.places = unset_vector<Place>(starts.back().places);
  all.stacks = unset_vector<Stack>(starts.back().stacks);
  all.frames = unset_vector<PlaceId>(starts.back().frames);
  all.hits = unset_vector<Hit>(first_hits.back());
  parallel_for(shards_.size(), jobs_, [&](size_t shard, unsigned) {
    StackTable& table = shards_[shard].table;
    Profile taken = empties_shards ? table.take_unsorted() : Profile();
    const Profile& own = empties_shards ? taken : table.profile();
    const ShardStarts& start = starts[shard];
    LabelSet* const labels = all.label_sets.data() + start.label_sets;
    empties_shards ? void(std::ranges::move(taken.label_sets, labels))
                   : void(std::ranges::copy(own.label_sets, labels));
    std::ranges::copy(own.places, all.places.data() + start.places);
    std::ranges::transform(own.frames, all.frames.data() + start.frames, joined_place);
    std::ranges::transform(own.stacks, all.stacks.data() + start.stacks, [&](const Stack& stack) {
      return Stack{joined_origin(stack.origin), start.frames + stack.first_frame, stack.frame_count,
                   stack.weight};
    });
    std::ranges::transform(own.hits, all.hits.data() + first_hits[shard], [&](const Hit& hit) {
      return Hit{joined_origin(hit.origin), hit.offset, hit.weight};
    });
  });
  for (TimedStack& sample : all.samples)
    sample.stack = joined_id(sample.stack, &ShardStarts::stacks);
  sort_labels(all, jobs_);
  return all;
}

}  // namespace reperf
