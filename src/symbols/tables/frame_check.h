#pragma once

#include "symbols/tables/elf_file.h"

// libdw allocates room for as many registers and remembered states as the call frame instructions
// name, so one damaged number costs gigabytes for each lookup. These scan a table's instructions
// first, and say whether it is safe to give to libdw.
namespace reperf {

bool has_safe_eh_frame(const ElfFile& file);

/// Call this after `open_dwarf`, which expands a compressed table.
bool has_safe_debug_frame(const ElfFile& file);

}  // namespace reperf
