#pragma once

#include <absl/container/flat_hash_map.h>

#include "analysis/profile/profile.h"
#include "base/index_table.h"

namespace reperf {

/// Sums profiles into one whose places and stacks are distinct. Each worker has its own.
class StackTable {
 public:
  /// The same place or stack may occur many times in `other`. It is left empty, with its capacity.
  void absorb(Profile& other);

  /// Leaves the table empty.
  Profile take();

 private:
  void absorb_places(std::span<const Place> places);
  void absorb_stacks(const Profile& other);

  Profile profile_;
  IndexTable place_indexes_;
  IndexTable stack_indexes_;
  absl::flat_hash_map<std::pair<u64, EventIndex>, Weight> hits_;
  /// What the places and stacks that are being absorbed are called here.
  LargeVector<PlaceId> own_places_;
  LargeVector<u32> own_stacks_;
};

}  // namespace reperf
