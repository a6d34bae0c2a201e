#pragma once

#include <optional>
#include <string>

namespace reperf {

/// The Debian package with the debug symbols for an installed file; nothing if dpkg's lists do not
/// have the file. It may read all of those lists, which takes some 10 ms.
std::optional<std::string> debug_package_for(std::string_view path);

}  // namespace reperf
