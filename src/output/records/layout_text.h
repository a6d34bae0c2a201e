#pragma once

#include <string>
#include <vector>

#include "format/files/recording.h"

namespace reperf {

/// The header's lines for a section that `Features` does not hold whole, such as the caches; none
/// for any other. Those that grow with the machine come only `in_full`.
std::vector<std::string> describe_layout(Feature feature, const Recording& recording, bool in_full);

}  // namespace reperf
