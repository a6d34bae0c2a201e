#pragma once

#include <optional>
#include <string>
#include <vector>

namespace reperf {

/// The arguments of an exec.
struct Program {
  std::string path;
  std::vector<std::string> words;
};

/// Whether a command line is more than a program in PATH and its quoted arguments.
bool needs_shell(std::string_view line);

/// The line as a program and its arguments. Quotes and backslashes mean what they do in a shell,
/// and nothing else is special. Throws if a quote is left open, or the program is not in PATH.
Program direct_program(std::string_view line);

/// Throws CannotRun unless the name leads to a program that this user may execute.
void check_program(const std::string& name);

/// `shell` is itself a line, as in "bash --norc".
Program program_in_shell(std::string_view shell, std::string_view line);

}  // namespace reperf
