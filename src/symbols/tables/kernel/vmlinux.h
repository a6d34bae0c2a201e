#pragma once

#include <optional>
#include <string>

#include "symbols/tables/elf/elf_file.h"
#include "symbols/tables/kernel/kallsyms.h"

namespace reperf {

/// The path of a kernel image with symbols that has this build id, from the usual places.
std::optional<std::string> find_vmlinux(const BuildId& id, std::string_view release,
                                        std::string_view root = {});

/// Opens a kernel image; throws if it is none or has no symbols.
ElfFile open_vmlinux(const std::string& path);

KernelSymbols read_vmlinux_symbols(const ElfFile& vmlinux);

struct SymbolComparison {
  size_t compared = 0;
  size_t different = 0;
  /// One of those that differ.
  std::string example;
};

/// Looks for each function of a kallsyms list in the image, under its name and at its address.
SymbolComparison compare_with_kallsyms(const ElfFile& vmlinux, std::string_view kallsyms);

}  // namespace reperf
