#pragma once

#include "symbols/tables/elf/elf_file.h"
#include "symbols/tables/symbol_table.h"

namespace reperf {

/// A binary's symbols and PLT stubs, placed by their offsets in that binary. `debug` is its
/// separate debug file, or null.
std::shared_ptr<const SymbolTable> read_elf_symbols(const ElfFile& binary, const ElfFile* debug);

/// The same by link-time address, for a kernel image.
std::shared_ptr<const SymbolTable> read_elf_symbols_by_address(const ElfFile& binary);

}  // namespace reperf
