#pragma once

#include "symbols/tables/elf/elf_file.h"

namespace reperf {

/// What a separate debug file is wanted for.
enum class DebugNeed : u8 { symbols, dwarf };

bool has_dwarf(const ElfFile& file);

/// Ranks the copies of one build by how well they meet a need; 0 if not at all. Stripping keeps the
/// build id, so copies that share one can differ in all that the program does not need to run.
u64 richness(const ElfFile& file, DebugNeed need);
/// Whether `file` has symbols or DWARF that `other` lacks.
bool adds_to(const ElfFile& file, const ElfFile& other);
/// False if two files with one build id have their code at different addresses, as happens when
/// the id was chosen by hand.
bool may_be_same_build(const ElfFile& a, const ElfFile& b);

}  // namespace reperf
