#pragma once

#include <string>
#include <vector>

namespace reperf {

/// Runs the command that the words after the program's name select, and reports its errors.
/// Returns the exit status.
int run_command_line(const std::vector<std::string>& command_line);

}  // namespace reperf
