#pragma once

#include <string>

namespace reperf {

/// A C++ or Rust name without its parameters, as perf shows it; any other name unchanged.
/// So is one that would take more than 64 KiB, or long to work out.
std::string demangle(const char* name);
/// The same with a C++ function's parameters, which tell overloads apart.
std::string demangle_with_parameters(const char* name);

}  // namespace reperf
