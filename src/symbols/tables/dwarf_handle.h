#pragma once

#include <elfutils/libdw.h>
#include <memory>
#include "symbols/tables/elf_file.h"

namespace reperf {

struct DwarfCloser {
  void operator()(Dwarf* dwarf) const { ::dwarf_end(dwarf); }
};

/// libdw's view of a file, which must outlive it. One thread at a time may use it.
using DwarfHandle = std::unique_ptr<Dwarf, DwarfCloser>;

/// A file's sections, once expanded, may be this many times its size, and this much more. Real
/// debug information expands less than tenfold.
constexpr u64 kMaxSectionExpansion = 64;
constexpr u64 kSectionAllowance = 16 * kMiB;

/// Whether they are. libdw expands every debug section when it opens a file.
bool has_plausible_sections(const ElfFile& file);

/// Null if the file has no debug information that can be read, or its sections are not plausible.
DwarfHandle open_dwarf(const ElfFile& file);

/// Whether every table of strings ends with a NUL. libdw 0.188 reads beyond one that does not.
bool has_terminated_strings(Dwarf* dwarf);

}  // namespace reperf
