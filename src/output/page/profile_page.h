#pragma once

#include "analysis/report/page/page_overlay.h"
#include "analysis/report/page/page_profile.h"
#include "output/page/html_page.h"

namespace reperf {

/// What a page knows of a store's sums besides their profile.
struct PageOfStore {
  PagePeriods periods;
  /// Empty if the page shows no coverage.
  std::vector<std::string> hosts;
  /// For each of those and each slot, the percentage of it in which the host was watched.
  std::vector<u8> watched;
};

struct PageStyle {
  /// Set if the profile is an overlay of two.
  const PageComparison* comparison = nullptr;
  /// The listings have the lines of source files, and code from the running kernel's memory.
  bool with_source = false;
  /// Set if the profile has a store's labels in place of threads.
  const PageOfStore* store = nullptr;
};

/// The profile has been projected.
void write_profile_page(const Sink& sink, const PageFrame& frame, const Profile& profile,
                        PageStyle style);

}  // namespace reperf
