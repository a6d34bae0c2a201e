#pragma once

#include <memory>

#include "cli/commands/counting/stat_figures.h"
#include "cli/commands/counting/stat_output.h"
#include "cli/syntax/command.h"

namespace reperf {

/// `output` and `figures` have the options that stood before the word "report".
Command stat_report_command(const std::shared_ptr<StatOutput>& output,
                            const std::shared_ptr<StatFigures>& figures);

}  // namespace reperf
