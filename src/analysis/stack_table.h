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
    const auto [entry, added] =
        place_ids_.try_emplace(place, PlaceId{static_cast<u32>(profile_.places.size())});
    if (added) profile_.places.push_back(place);
    return entry->second;
  }

  void add(const StackOrigin& origin, std::span<const PlaceId> chain, const Weight& weight);

  void add_to_total(EventIndex event, const Weight& weight) {
    if (raw(event) >= profile_.totals.size()) profile_.totals.resize(raw(event) + 1);
    profile_.totals[raw(event)] += weight;
  }

  void absorb(const Profile& other);

  /// Ends the table's use.
  Profile take();

 private:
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

  Profile profile_;
  absl::flat_hash_map<Place, PlaceId, PlaceHash> place_ids_;
  absl::flat_hash_set<Entry, EntryHash, EntryEqual> entries_{0, EntryHash{}, EntryEqual{&profile_}};
};

}  // namespace reperf
