#pragma once

#include <vector>

#include "analysis/keys/keys.h"

namespace reperf {

/// Which of a profile's places and label sets the sort keys cannot tell apart. Each such group goes
/// by its first member.
class RowKeys {
 public:
  RowKeys(const Profile& profile, const SortKeys& keys);

  PlaceId operator[](PlaceId place) const { return places_[raw(place)]; }
  LabelSetId operator[](LabelSetId labels) const { return label_sets_[raw(labels)]; }

 private:
  std::vector<PlaceId> places_;
  std::vector<LabelSetId> label_sets_;
};

}  // namespace reperf
