#pragma once

#include "symbols/tables/elf_file.h"

// libdw makes room for as many registers and remembered states as a frame's instructions name, so
// one damaged number costs gigabytes for each lookup. These say whether a table is safe to give it.
namespace reperf {

bool has_modest_eh_frame(const ElfFile& file);

/// Call this after `open_dwarf`, which expands a compressed table.
bool has_modest_debug_frame(const ElfFile& file);

}  // namespace reperf
