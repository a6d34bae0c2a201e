#pragma once

#include <optional>
#include <string>
#include <vector>
#include "base/types.h"

namespace reperf {

struct MachineInstruction {
  ElfAddress address;
  u32 size;
  std::string mnemonic;
  std::string operands;
  /// Where a direct jump or call leads. The operands end with that address.
  std::optional<ElfAddress> target;
};

/// Decodes x86, arm64 or s390x code; `machine` is ELF's number. Capstone is loaded on first use.
/// Throws if it is missing, or does not know the machine.
std::vector<MachineInstruction> disassemble(Bytes code, ElfAddress start, unsigned machine);

/// Its structures change between major versions, so only that of our header will do.
std::string capstone_library();

}  // namespace reperf
