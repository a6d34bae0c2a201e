#pragma once

#include "capture/probes/probe_list.h"

namespace reperf {

/// One site of a probe that a program declares itself, from its .note.stapsdt.
struct UsdtNote {
  /// PROVIDER:NAME.
  std::string name;
  ElfAddress address{};
  /// A counter that the program tests before it prepares the arguments.
  std::optional<ElfAddress> semaphore;
  /// Operands in the assembler's syntax, as in "-4@%edi 8@16(%rbp)".
  std::string arguments;
};

/// Damage ends the list.
std::vector<UsdtNote> read_usdt_notes(const ElfFile& file);

/// The sites of each probe that PROVIDER:NAME or NAME matches, by PROVIDER:NAME. Arguments become
/// the fields arg1, arg2 and so on, if the kernel can fetch them at every site. Throws if none
/// match.
std::map<std::string, std::vector<ProbeSite>> find_usdt_probes(const ProbedBinary& binary,
                                                               std::string_view pattern);

}  // namespace reperf
