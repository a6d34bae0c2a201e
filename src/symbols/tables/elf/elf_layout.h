#pragma once

#include <gelf.h>
#include <span>
#include <vector>
#include "symbols/tables/elf/elf_file.h"

namespace reperf {

// An ELF file describes itself twice, by segments and by sections. Where a tool has removed one
// description, these work out what is needed of it from the other.

/// Gives the loaded segments of a separate debug file the offsets that they had in its binary.
void restore_segment_offsets(std::span<GElf_Phdr> segments);

/// For a binary without section headers: a nameless section for each loaded segment, and those
/// that PT_DYNAMIC describes (.dynsym, .dynstr, .rela.dyn and .rela.plt or their .rel forms).
/// They have no handles.
std::vector<ElfSection> sections_from_segments(const ElfFile& binary);

}  // namespace reperf
