#pragma once

#include <string>
#include "symbols/tables/elf/elf_file.h"

namespace reperf {

/// A file or its sections, once expanded, may be this many times its size, and this much more. Real
/// debug information expands less than tenfold.
constexpr u64 kMaxSectionExpansion = 64;
constexpr u64 kSectionAllowance = 16 * kMiB;

/// Whether all its sections together keep to that.
bool has_plausible_sections(const ElfFile& file);

/// A section's bytes, which zlib or zstd may have compressed. Empty if they are damaged or too
/// many.
std::string expanded_contents(const ElfFile& file, const ElfSection& section);

/// The contents of an xz, zstd or gzip file. Empty if it is none, is damaged or expands too far.
std::string expand_file(Bytes packed);

}  // namespace reperf
