#include "symbols/tables/demangle.h"

#include <cstdlib>
#include <memory>
#include <string_view>

// Keeps libiberty from declaring a basename that conflicts with the C library's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

namespace reperf {

std::string demangle(const char* name) {
  const std::string_view mangled = name;
  if (!mangled.starts_with("_Z") && !mangled.starts_with("_R") &&
      !mangled.starts_with("_GLOBAL_")) {
    return name;
  }
  const auto release = [](char* text) { std::free(text); };
  const std::unique_ptr<char, decltype(release)> plain(::cplus_demangle(name, DMGL_AUTO));
  return plain ? plain.get() : name;
}

}  // namespace reperf
