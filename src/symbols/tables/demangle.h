#pragma once

#include <string>

namespace reperf {

/// A C++ or Rust name without its parameters, as perf shows it; any other name unchanged.
std::string demangle(const char* name);

}  // namespace reperf
