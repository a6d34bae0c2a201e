#pragma once

#include "analysis/report/code/annotation.h"

namespace reperf {

/// The code of some functions, without weights, as far as it can be had and fits a page.
struct PageListings {
  std::vector<std::pair<PlaceId, Annotation>> listed;
  /// The other functions, each with the reason.
  std::vector<std::pair<PlaceId, Error>> unlisted;

  PageListings(const Profile& profile, std::span<const PlaceId> functions, CodeSources sources);
};

}  // namespace reperf
