#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include "reperf/failure.h"

namespace reperf {

/// A failure that the user can understand: what went wrong and, where one is known, the remedy.
using Error = Failure;

/// "WHAT: description of errno".
Error system_error(std::string_view what, int error_number, std::string fix = {});

std::string errno_text(int error_number);

/// Callback for warnings and notes that do not stop the work.
using Notify = std::function<void(std::string_view)>;

}  // namespace reperf
