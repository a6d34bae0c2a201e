#pragma once

#include <optional>
#include <string>
#include "symbols/tables/elf/elf_file.h"

namespace reperf {

/// Names the file into which dwz has moved what several binaries' DWARF shares.
struct SupplementLink {
  std::string path;
  /// Its build id if .gnu_debugaltlink names it, and its checksum if DWARF 5's .debug_sup does.
  BuildId id;
};

/// Nothing if the debug file has no supplement.
std::optional<SupplementLink> supplement_link_of(const ElfFile& debug);

/// Whether this is the file that the link names.
bool is_supplement(const ElfFile& file, const SupplementLink& link);

}  // namespace reperf
