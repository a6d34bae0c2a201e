#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace reperf {

/// The names of an architecture's registers, by their bits in the masks sample_regs_user and
/// sample_regs_intr. There are always 64; bits without a register are "unknown".
std::vector<std::string> register_names(std::string_view arch);

}  // namespace reperf
