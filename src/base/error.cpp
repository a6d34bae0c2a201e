#include "base/error.h"

#include <system_error>

#include "base/formatted.h"

namespace reperf {

std::string errno_text(int error_number) { return std::generic_category().message(error_number); }

Error system_error(std::string_view what, int error_number, std::string fix) {
  return Error(formatted("{}: {}", what, errno_text(error_number)), std::move(fix));
}

}  // namespace reperf
