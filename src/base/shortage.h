#pragma once

#include <cerrno>
#include <string_view>

#include "base/error.h"

namespace reperf {

/// We have run out of descriptors or memory. Code that does without a file that is missing or
/// damaged must let this pass, since the file is neither and the result would be wrong.
class Shortage : public Error {
 public:
  Shortage(std::string_view what, int error_number) : Error(system_error(what, error_number)) {}

  static bool is(int error_number) {
    return error_number == EMFILE || error_number == ENFILE || error_number == ENOMEM;
  }
};

/// Throws `system_error(what, error_number)`, as a Shortage if it is one.
[[noreturn]] inline void throw_system_error(std::string_view what, int error_number) {
  if (Shortage::is(error_number)) throw Shortage(what, error_number);
  throw system_error(what, error_number);
}

}  // namespace reperf
