#pragma once

#include <string>
#include <string_view>

namespace reperf {

/// Replaces a file in our own cache. A failure only costs the next run some time, so it is not
/// reported.
void write_own_cache(const std::string& directory, std::string_view name,
                     std::string_view contents);

}  // namespace reperf
