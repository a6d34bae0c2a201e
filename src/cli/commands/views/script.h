#pragma once

#include <memory>
#include "cli/shared/input/input_options.h"
#include "cli/syntax/command.h"

namespace reperf {

/// `script`, for a parent command that has taken some of its input options already.
Command script_command(const std::shared_ptr<InputOptions>& input);

}  // namespace reperf
