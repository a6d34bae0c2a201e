#pragma once

#include <string>

namespace reperf {

/// What a command reads without -i: "-" if a pipe on standard input brings data, or else
/// "perf.data". Waits until such a pipe has data or ends, however long that takes.
std::string default_input_path();

}  // namespace reperf
