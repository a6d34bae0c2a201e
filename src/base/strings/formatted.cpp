#include "base/strings/formatted.h"

#include <fmt/format.h>

namespace reperf {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

}  // namespace reperf
