#include "analysis/report/table/row_keys.h"

#include <absl/container/flat_hash_map.h>

namespace reperf {
namespace {

/// For each item, the first that has the same values. `value_of(key, item)` gives one.
template <class Id, class ValueOf>
std::vector<Id> group_items(size_t count, const std::vector<const Key*>& keys, ValueOf value_of) {
  std::vector<Id> groups(count);
  // Each key splits the groups so far.
  for (const Key* key : keys) {
    absl::flat_hash_map<std::tuple<Id, i64, std::string_view, const Binary*>, Id> firsts;
    for (u32 item = 0; item < count; ++item) {
      const KeyValue value = value_of(*key, item);
      groups[item] =
          firsts.try_emplace({groups[item], value.number, value.text, value.binary}, Id{item})
              .first->second;
    }
  }
  return groups;
}

std::vector<LabelSetId> group_label_sets(const Profile& profile,
                                         const std::vector<const Key*>& keys) {
  // Sets are distinct, so all their keys together tell them apart.
  if (keys == profile.label_keys) {
    std::vector<LabelSetId> groups(profile.label_sets.size());
    for (u32 labels = 0; labels < groups.size(); ++labels) groups[labels] = LabelSetId{labels};
    return groups;
  }
  return group_items<LabelSetId>(profile.label_sets.size(), keys, [&](const Key& key, u32 item) {
    return key.value(profile, LabelSetId{item}, {});
  });
}

}  // namespace

RowKeys::RowKeys(const Profile& profile, const SortKeys& keys)
    : label_sets_(group_label_sets(profile, keys.of_samples())) {
  // The usual case needs no names: each place is a function or an address of its own.
  if (keys.has(kSymbolKey) && profile.grain == Grain::function) {
    places_.resize(profile.places.size());
    for (u32 place = 0; place < places_.size(); ++place) places_[place] = PlaceId{place};
    return;
  }
  places_ = group_items<PlaceId>(
      profile.places.size(), keys.of_frames(),
      [&](const Key& key, u32 item) { return key.of_place(profile, profile.places[item]); });
}

}  // namespace reperf
