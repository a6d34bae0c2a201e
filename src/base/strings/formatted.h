#pragma once

#include <fmt/core.h>

#include <string>

namespace reperf {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

/// fmt::format, with the formatting machinery compiled once for the whole program.
template <class... Args>
std::string formatted(fmt::format_string<Args...> pattern, Args&&... args) {
  return format_arguments(pattern, fmt::make_format_args(args...));
}

}  // namespace reperf
