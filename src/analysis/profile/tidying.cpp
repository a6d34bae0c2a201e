#include "analysis/profile/tidying.h"

#include <algorithm>

#include "base/threads/sorting.h"

namespace reperf {
namespace {

template <class Visit>
void for_each_origin(StackSet& stacks, Visit visit) {
  for (Stack& stack : stacks.stacks) visit(stack.origin);
  for (Hit& hit : stacks.hits) visit(hit.origin);
}

/// What items are ordered by first.
i64 leading_number(const LabelSet& labels) { return labels.empty() ? 0 : labels[0].number; }
i64 leading_number(const Place& place) { return raw(place.binary); }

/// Sorts items, merges the equal ones, and returns where each went.
template <class Id, class Items>
std::vector<Id> sort_and_merge(Items& items, unsigned jobs) {
  constexpr size_t kLookahead = 4;
  // Until they are in groups that fit the cache, most items need not be looked at.
  std::vector<std::pair<i64, u32>> order(items.size());
  for (u32 index = 0; index < order.size(); ++index)
    order[index] = {leading_number(items[index]), index};
  parallel_sort(std::span(order), jobs, [&](const auto& a, const auto& b) {
    return a.first != b.first ? a.first < b.first : items[a.second] < items[b.second];
  });
  std::vector<Id> ids(items.size());
  Items merged;
  merged.reserve(items.size());
  for (size_t at = 0; at < order.size(); ++at) {
    if constexpr (std::is_same_v<Id, LabelSetId>) {
      if (at + 2 * kLookahead < order.size()) {
        __builtin_prefetch(&items[order[at + 2 * kLookahead].second]);
        prefetch_labels(items[order[at + kLookahead].second]);
      }
    }
    const u32 index = order[at].second;
    if (merged.empty() || merged.back() != items[index]) merged.push_back(std::move(items[index]));
    ids[index] = Id{static_cast<u32>(merged.size() - 1)};
  }
  items = std::move(merged);
  return ids;
}

/// Moves the items that are asked for to a new list.
template <class Id, class Items>
class Survivors {
 public:
  explicit Survivors(Items& items)
      : kept_(items), old_(std::exchange(items, {})), ids_(old_.size(), kUnused) {}

  void keep(Id& id) {
    Id& new_id = ids_[raw(id)];
    if (new_id == kUnused) {
      new_id = Id{static_cast<u32>(kept_.size())};
      kept_.push_back(std::move(old_[raw(id)]));
    }
    id = new_id;
  }

 private:
  static constexpr Id kUnused{~u32{0}};

  Items& kept_;
  Items old_;
  std::vector<Id> ids_;
};

void drop_weightless_stacks(StackSet& set) {
  LargeVector<PlaceId> frames;
  std::vector<u32> indexes;
  indexes.reserve(set.stacks.size());
  u32 kept = 0;
  for (Stack stack : set.stacks) {
    indexes.push_back(kept);
    if (stack.weight.samples == 0) continue;
    const auto chain = set.chain(stack);
    stack.first_frame = static_cast<u32>(frames.size());
    frames.insert(frames.end(), chain.begin(), chain.end());
    set.stacks[kept++] = stack;
  }
  set.stacks.resize(kept);
  set.frames = std::move(frames);
  for (TimedStack& sample : set.samples) sample.stack = indexes[sample.stack];
}

}  // namespace

void renumber_labels(StackSet& stacks, std::span<const LabelSetId> ids) {
  for_each_origin(stacks, [&](StackOrigin& origin) { origin.labels = ids[raw(origin.labels)]; });
}

void renumber_places(StackSet& stacks, std::span<const PlaceId> ids) {
  for (PlaceId& frame : stacks.frames) frame = ids[raw(frame)];
  for_each_origin(stacks, [&](StackOrigin& origin) { origin.self = ids[raw(origin.self)]; });
}

void sort_labels(Profile& profile, unsigned jobs) {
  renumber_labels(profile, sort_and_merge<LabelSetId>(profile.label_sets, jobs));
}

void sort_places(Profile& profile) {
  renumber_places(profile, sort_and_merge<PlaceId>(profile.places, 1));
}

void drop_unused(Profile& profile) {
  drop_weightless_stacks(profile);
  std::erase_if(profile.hits, [](const Hit& hit) { return hit.weight.samples == 0; });

  Survivors<PlaceId, LargeVector<Place>> places(profile.places);
  Survivors<LabelSetId, std::vector<LabelSet>> labels(profile.label_sets);
  for (PlaceId& frame : profile.frames) places.keep(frame);
  for_each_origin(profile, [&](StackOrigin& origin) {
    places.keep(origin.self);
    labels.keep(origin.labels);
  });
  sort_labels(profile);

  const auto old_binaries = std::exchange(profile.binaries, {});
  profile.binaries.resize(old_binaries.size());
  for (const Place& place : profile.places) {
    if (!place.is_synthetic())
      profile.binaries[raw(place.binary)] = old_binaries[raw(place.binary)];
  }
}

}  // namespace reperf
