#pragma once

#include "analysis/report/table/comparison.h"
#include "base/strings/text_buffer.h"

namespace reperf {

/// A flame graph of one event of a projected profile, as a picture that stands alone.
void write_flame_svg(const Sink& sink, const Profile& profile, EventIndex event,
                     const std::string& title);

/// The graphs before and after, one above the other, both coloured by change. What has gone is in
/// the first, and what is new in the second. `both` is from `overlay`.
void write_comparison_svg(const Sink& sink, const Profile& both, const Comparison& comparison,
                          const std::array<std::string, 2>& names);

}  // namespace reperf
