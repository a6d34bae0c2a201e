#pragma once

#include <string>
#include <vector>

#include "format/kernel_module.h"
#include "symbols/tables/kernel/kallsyms.h"

namespace reperf {

/// The running kernel's symbols. The parsed table is kept in `cache_directory` (if that is not
/// empty) for as long as the boot and the loaded modules stay the same.
KernelSymbols load_running_kernel_symbols(const std::string& cache_directory,
                                          const std::vector<KernelModule>& modules);

}  // namespace reperf
