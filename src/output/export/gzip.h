#pragma once

#include <string>
#include <string_view>

namespace reperf {

/// Throws if there are 4 GiB or more.
std::string gzip(std::string_view plain);

}  // namespace reperf
