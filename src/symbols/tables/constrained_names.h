#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace reperf {

/// Demangles a C++ name that has C++20 constraints among its template arguments, as Clang 18 and
/// GCC 14 write them and Debian 12's libiberty cannot read them. It leaves out the parameters.
/// Nothing if the name is malformed or stands for more than `most_parts` parts, or if LLVM's
/// header was not at hand for the build.
std::optional<std::string> demangle_constrained(std::string_view name, size_t most_parts);

}  // namespace reperf
