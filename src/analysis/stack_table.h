#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "analysis/profile.h"

namespace reperf {

/// Interns places and stacks into a profile. Each worker has its own.
class StackTable {
 public:
  StackTable() = default;
  StackTable(const StackTable&) = delete;
  StackTable& operator=(const StackTable&) = delete;

  PlaceId intern(const Place& place) {
    PlaceId& id = place.named() && place.offset == 0
                      ? id_of_function(place)
                      : place_ids_.try_emplace(place, kNoPlace).first->second;
    if (id == kNoPlace) {
      id = PlaceId{static_cast<u32>(profile_.places.size())};
      profile_.places.push_back(place);
      first_stacks_.push_back(kNoStack);
    }
    return id;
  }

  /// Returns the stack's index.
  u32 add(const StackOrigin& origin, std::span<const PlaceId> chain, const Weight& weight);
  void add_time(const TimedStack& sample) { profile_.samples.push_back(sample); }
  void add_hit(const Hit& hit) {
    hits_[{u64{raw(hit.function)} << 32 | hit.offset, hit.event}] += hit.weight;
  }

  void add_to_total(EventIndex event, const Weight& weight) {
    if (raw(event) >= profile_.totals.size()) profile_.totals.resize(raw(event) + 1);
    profile_.totals[raw(event)] += weight;
  }

  void absorb(const Profile& other);

  /// Ends the table's use.
  Profile take();

 private:
  static constexpr PlaceId kNoPlace{~u32{0}};
  static constexpr u32 kNoStack = ~u32{0};

  /// The hash is kept so that growing the table touches no stack.
  struct Entry {
    u32 hash;
    u32 stack;
  };
  struct Probe {
    u32 hash;
    const StackOrigin& origin;
    std::span<const PlaceId> chain;
  };
  struct EntryHash {
    using is_transparent = void;
    template <class Key>
    size_t operator()(const Key& key) const {
      return absl::HashOf(key.hash);
    }
  };
  struct EntryEqual {
    using is_transparent = void;
    const Profile* profile;
    bool operator()(const Entry& a, const Entry& b) const { return a.stack == b.stack; }
    bool operator()(const Entry& entry, const Probe& probe) const;
  };
  struct PlaceHash {
    size_t operator()(const Place& place) const {
      return absl::HashOf(u64{raw(place.binary)} << 32 | raw(place.symbol), place.offset);
    }
  };

  PlaceId& id_of_function(const Place& place) {
    if (raw(place.binary) >= function_ids_.size()) function_ids_.resize(raw(place.binary) + 1);
    std::vector<PlaceId>& ids = function_ids_[raw(place.binary)];
    if (raw(place.symbol) >= ids.size()) ids.resize(raw(place.symbol) + 1, kNoPlace);
    return ids[raw(place.symbol)];
  }

  u32 append(const StackOrigin& origin, std::span<const PlaceId> chain);

  Profile profile_;
  /// By binary and symbol; `place_ids_` has all other places.
  std::vector<std::vector<PlaceId>> function_ids_;
  /// For each place, the first stack that was sampled there. Most places have no other, which
  /// spares them the cache misses of a hash table; `entries_` has the later ones.
  std::vector<u32> first_stacks_;
  absl::flat_hash_map<std::pair<u64, EventIndex>, Weight> hits_;
  absl::flat_hash_map<Place, PlaceId, PlaceHash> place_ids_;
  absl::flat_hash_set<Entry, EntryHash, EntryEqual> entries_{0, EntryHash{}, EntryEqual{&profile_}};
};

}  // namespace reperf
