#pragma once

#include <optional>
#include <string>
#include <vector>
#include "base/types.h"

namespace reperf {

/// How x86 instructions are written. Other machines have one syntax.
enum class AssemblySyntax : u8 { att, intel };

enum class ControlFlow : u8 { goes_on, jumps, calls, returns };

struct MachineInstruction {
  ElfAddress address;
  u32 size;
  std::string mnemonic;
  std::string operands;
  /// Where a direct jump or call leads. The operands end with that address.
  std::optional<ElfAddress> target;
  ControlFlow flow = ControlFlow::goes_on;
};

/// Decodes x86, arm64 or s390x code; `machine` is ELF's number. Capstone is loaded on first use.
/// Throws if it is missing, or does not know the machine.
std::vector<MachineInstruction> disassemble(Bytes code, ElfAddress start, unsigned machine,
                                            AssemblySyntax syntax = AssemblySyntax::att);

/// Its structures change between major versions, so only that of our header will do.
std::string capstone_library();

}  // namespace reperf
