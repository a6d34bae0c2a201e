#pragma once

#include <optional>
#include <string>

namespace reperf {

/// The Debian package with the debug symbols for an installed file; nothing if dpkg's lists do not
/// have the file. Reading those takes longer than many a report, so answers are kept in
/// `cache_directory`, unless that is empty.
std::optional<std::string> debug_package_for(std::string_view path,
                                             const std::string& cache_directory);

}  // namespace reperf
