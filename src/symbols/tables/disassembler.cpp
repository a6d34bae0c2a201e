#include "symbols/tables/disassembler.h"

#include <capstone/capstone.h>
#include <elf.h>
#include <algorithm>
#include <memory>
#include "base/error.h"
#include "base/shared_library.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

std::pair<cs_arch, cs_mode> capstone_kind(unsigned machine) {
  switch (machine) {
    case EM_X86_64: return {CS_ARCH_X86, CS_MODE_64};
    case EM_386: return {CS_ARCH_X86, CS_MODE_32};
    case EM_AARCH64: return {CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN};
    case EM_S390: return {CS_ARCH_SYSZ, CS_MODE_BIG_ENDIAN};
    default:
      throw Error("reperf disassembles only x86, arm64 and s390x",
                  "Try 'reperf report --sort srcline'.");
  }
}

ControlFlow flow_of(const cs_insn& instruction) {
  const std::span groups(instruction.detail->groups, instruction.detail->groups_count);
  const auto is_in = [&](u8 group) { return std::ranges::find(groups, group) != groups.end(); };
  // Capstone 4 takes the calls of arm64 and s390x for jumps, or leaves them out of its groups.
  if (is_in(CS_GRP_CALL) || is_one_of(instruction.mnemonic, "bl blr brasl basr"))
    return ControlFlow::calls;
  if (is_in(CS_GRP_RET)) return ControlFlow::returns;
  return is_in(CS_GRP_JUMP) ? ControlFlow::jumps : ControlFlow::goes_on;
}

std::optional<ElfAddress> branch_target(const cs_insn& instruction, ControlFlow flow) {
  const bool branches = flow == ControlFlow::jumps || flow == ControlFlow::calls;
  const auto operands = split(instruction.op_str, " #");
  const auto number = branches && !operands.empty() ? parse_number(operands.back()) : std::nullopt;
  return number ? std::optional(ElfAddress{*number}) : std::nullopt;
}

}  // namespace

std::vector<MachineInstruction> disassemble(Bytes code, ElfAddress start, unsigned machine,
                                            AssemblySyntax syntax) {
  const std::string name = capstone_library();
  const SharedLibrary capstone(name.c_str());
  const auto [architecture, mode] = capstone_kind(machine);
  csh handle = 0;
  if (!capstone ||
      capstone.find<decltype(cs_open)>("cs_open")(architecture, mode, &handle) != CS_ERR_OK)
    throw Error(formatted("disassembling needs {}", name),
                formatted("Install libcapstone{}.", CS_API_MAJOR));
  const std::unique_ptr<csh, decltype(&cs_close)> closer(
      &handle, capstone.find<decltype(cs_close)>("cs_close"));
  auto* const set_option = capstone.find<decltype(cs_option)>("cs_option");
  set_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
  if (architecture == CS_ARCH_X86 && syntax == AssemblySyntax::att)
    set_option(handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);

  auto* const decode = capstone.find<decltype(cs_disasm_iter)>("cs_disasm_iter");
  const size_t least = architecture == CS_ARCH_X86 ? 1 : architecture == CS_ARCH_SYSZ ? 2 : 4;
  std::vector<MachineInstruction> instructions;
  for (size_t at = 0; at < code.size(); at += instructions.back().size) {
    cs_detail detail{};
    cs_insn instruction{.detail = &detail};
    const auto* bytes = reinterpret_cast<const u8*>(&code[at]);
    size_t left = code.size() - at;
    u64 address = raw(start + at);
    if (decode(handle, &bytes, &left, &address, &instruction)) {
      const ControlFlow flow = flow_of(instruction);
      instructions.push_back({start + at, instruction.size, instruction.mnemonic,
                              instruction.op_str, branch_target(instruction, flow), flow});
    } else {
      const Bytes unknown = code.subspan(at, std::min(least, code.size() - at));
      instructions.push_back(
          {start + at, static_cast<u32>(unknown.size()), "(unknown)", to_hex(unknown)});
    }
  }
  return instructions;
}

std::string capstone_library() { return formatted("libcapstone.so.{}", CS_API_MAJOR); }

}  // namespace reperf
