#pragma once

#include "symbols/binary.h"

namespace reperf {

/// A line for --verbose: how many symbols a binary has and from which file, or why it has none.
/// Empty for what stands for no code. It looks for the files again.
std::string describe_symbol_source(const Binary& binary);

}  // namespace reperf
