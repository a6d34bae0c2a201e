#pragma once

#include "analysis/report/page_overlay.h"
#include "output/page/html_page.h"

namespace reperf {

struct PageStyle {
  /// Set if the profile is an overlay of two.
  const PageComparison* comparison = nullptr;
  /// The listings have the lines of source files, and code from the running kernel's memory.
  bool with_source = false;
};

/// The profile has threads and has been projected.
void write_profile_page(const Sink& sink, const PageFrame& frame, const Profile& profile,
                        PageStyle style);

}  // namespace reperf
