#pragma once

#include "analysis/profile/profile.h"
#include "output/page/html_page.h"

namespace reperf {

/// The profile has threads and has been projected. With `is_comparison`, it is an overlay.
void write_profile_page(const Sink& sink, const PageFrame& frame, const Profile& profile,
                        bool is_comparison);

}  // namespace reperf
