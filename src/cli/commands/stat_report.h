#pragma once

#include <memory>

#include "cli/shared/stat_output.h"
#include "cli/syntax/command.h"

namespace reperf {

/// `output` has the options that stood before the word "report".
Command stat_report_command(const std::shared_ptr<StatOutput>& output);

}  // namespace reperf
