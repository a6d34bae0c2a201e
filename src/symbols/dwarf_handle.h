#pragma once

#include <elfutils/libdw.h>
#include <memory>
#include "symbols/elf_file.h"

namespace reperf {

struct DwarfCloser {
  void operator()(Dwarf* dwarf) const { ::dwarf_end(dwarf); }
};

/// libdw's view of a file, which must outlive it. One thread at a time may use it.
using DwarfHandle = std::unique_ptr<Dwarf, DwarfCloser>;

/// Null if the file has no debug information that can be read.
inline DwarfHandle open_dwarf(const ElfFile& file) {
  return DwarfHandle(::dwarf_begin_elf(file.handle(), DWARF_C_READ, nullptr));
}

}  // namespace reperf
