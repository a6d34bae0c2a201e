#pragma once

#include <string>
#include <vector>

#include "base/types.h"

namespace reperf {

/// The machine code of one function of a BPF program.
struct BpfFunction {
  Address start{};
  u32 length = 0;
  /// As in /proc/kallsyms: bpf_prog_TAG_NAME.
  std::string name;
};

/// The functions of the BPF programs that are loaded now. Empty without CAP_SYS_ADMIN.
/// /proc/kallsyms lists them too, but last, and the kernel takes tens of milliseconds to get there.
std::vector<BpfFunction> loaded_bpf_functions();

}  // namespace reperf
