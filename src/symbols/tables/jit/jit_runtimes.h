#pragma once

#include <string>
#include "base/types.h"

namespace reperf {

/// The managed runtimes that can be told to announce their code.
enum class Runtime : u8 { none, jvm, node, python, python_before_3_12, dotnet };

/// The runtime that a mapped program or library is the core of.
Runtime runtime_in(std::string_view path);

/// Says that the process's code has no names, and which step gives it some.
std::string naming_advice(Runtime runtime, Pid pid);

}  // namespace reperf
