#pragma once

#include "cli/shared/input/input_options.h"

namespace reperf {

/// Writes all that the input holds as a Perfetto trace, and returns the exit status. The input is
/// read once for its samples, and once more for each kind of slice, so it must allow rereading.
int export_timeline(InputOptions& input, const std::string& output, mode_t mode);

}  // namespace reperf
