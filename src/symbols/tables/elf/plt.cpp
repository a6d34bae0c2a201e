#include "symbols/tables/elf/plt.h"

#include <map>

namespace reperf {
namespace {

/// A slot of the global offset table, and what the dynamic linker will put there.
struct Slot {
  ElfAddress address;
  PltTarget target;
};

std::optional<GElf_Rela> relocation_at(Elf_Data* table, bool has_addend, int index) {
  GElf_Rela with_addend{};
  GElf_Rel plain{};
  if (has_addend && ::gelf_getrela(table, index, &with_addend) != nullptr) return with_addend;
  if (!has_addend && ::gelf_getrel(table, index, &plain) != nullptr)
    return {{plain.r_offset, plain.r_info, 0}};
  return std::nullopt;
}

/// The slots of one relocation section, in its order; with `only_type`, those of that kind.
std::vector<Slot> read_slots(const ElfFile& binary, const ElfSection* section,
                             std::optional<u32> only_type) {
  std::vector<Slot> slots;
  const auto& sections = binary.sections();
  if (section == nullptr || section->header.sh_link >= sections.size()) return slots;
  const ElfSection& symbol_section = sections[section->header.sh_link];
  if (symbol_section.header.sh_link >= sections.size()) return slots;
  Elf_Data* relocations = binary.entries(*section);
  Elf_Data* symbols = binary.entries(symbol_section);
  const Elf_Data* names = binary.entries(sections[symbol_section.header.sh_link]);
  const Bytes strings =
      names != nullptr ? Bytes(static_cast<const char*>(names->d_buf), names->d_size) : Bytes();

  for (int index = 0;; ++index) {
    const auto relocation = relocation_at(relocations, section->header.sh_type == SHT_RELA, index);
    if (!relocation) return slots;
    if (only_type && GELF_R_TYPE(relocation->r_info) != *only_type) continue;
    GElf_Sym symbol{};
    ::gelf_getsym(symbols, static_cast<int>(GELF_R_SYM(relocation->r_info)), &symbol);
    const std::string_view target =
        symbol.st_name < strings.size() ? until_nul(strings.subspan(symbol.st_name)) : "";
    slots.push_back({ElfAddress{relocation->r_offset},
                     {target, ElfAddress{static_cast<u64>(relocation->r_addend)}}});
  }
}

/// Linkers order and shape x86-64 stubs differently, so follow each stub's jump to its slot.
void decode_x86_stubs(const ElfFile& binary, const ElfSection& section,
                      const std::map<ElfAddress, PltTarget>& targets, std::vector<PltStub>& stubs) {
  constexpr std::string_view kJumpThroughSlot = "\xff\x25";
  constexpr size_t kJumpSize = 6;
  const std::string code = binary.contents(section);
  const bool short_stubs =
      section.header.sh_entsize == 8 ||
      (section.name == ".plt.got" && code.starts_with(kJumpThroughSlot) &&
       code.substr(std::min<size_t>(8, code.size())).starts_with(kJumpThroughSlot));
  const size_t stub_size = short_stubs ? 8 : 16;
  const ElfAddress base{section.header.sh_addr};
  for (size_t start = 0; start + stub_size <= code.size(); start += stub_size) {
    const size_t jump = std::string_view(code).substr(start, stub_size).find(kJumpThroughSlot);
    if (jump > stub_size - kJumpSize) continue;
    const i64 distance = load<i32>(&code[start + jump + kJumpThroughSlot.size()], binary.order());
    const auto slot = targets.find(base + (start + jump + kJumpSize + distance));
    if (slot != targets.end()) stubs.push_back({base + start, stub_size, slot->second});
  }
}

/// Without section headers, stubs are known by their shape: an aligned jump through a slot, with at
/// most a landing pad and mold's index before it. A slot that no stub needs may still have a tail
/// call through it, so there the padding after the jump must be a linker's too.
void scan_for_x86_stubs(const ElfFile& binary, const ElfSection& section,
                        const std::map<ElfAddress, PltTarget>& targets,
                        std::vector<PltStub>& stubs) {
  using namespace std::string_view_literals;
  const std::string code = binary.contents(section);
  const ElfAddress base{section.header.sh_addr};
  for (size_t start = -raw(base) % 8; start + 8 <= code.size(); start += 8) {
    std::string_view rest = std::string_view(code).substr(start, 16);
    const auto skip = [&](std::string_view opcode, size_t size) {
      const bool found = rest.starts_with(opcode) && rest.size() >= size;
      if (found) rest.remove_prefix(size);
      return found;
    };
    const bool has_pad = skip("\xf3\x0f\x1e\xfa", 4);
    const bool has_index = skip("\x41\xbb", 6);
    skip("\xf2", 1);
    if (!skip("\xff\x25", 6)) continue;
    const bool is_short = !has_pad && rest.starts_with("\x66\x90");
    const bool is_lazy = rest.starts_with('\x68') || has_index;
    const bool is_padded = rest.starts_with("\x0f\x1f\x44\0\0"sv) ||
                           rest.starts_with("\x66\x0f\x1f\x44\0\0"sv) ||
                           rest.starts_with("\xcc\xcc");
    const size_t after_jump = rest.data() - code.data();
    const i64 distance = load<i32>(&code[after_jump - sizeof(i32)], binary.order());
    const auto slot = targets.find(base + (after_jump + distance));
    if (slot != targets.end() && (is_short || is_lazy || is_padded))
      stubs.push_back({base + start, is_short ? 8U : 16U, slot->second});
  }
}

struct PltShape {
  u64 header_size;
  u64 stub_size;
  /// Where in the PLT the first slot points until it is bound.
  u64 unbound_target;
};

std::optional<PltShape> plt_shape(u16 machine) {
  switch (machine) {
    case EM_386: return {{16, 16, 22}};
    case EM_ARM: return {{20, 12, 0}};
    case EM_AARCH64:
    case EM_RISCV: return {{32, 16, 0}};
    case EM_S390: return {{32, 32, 46}};
    default: return std::nullopt;
  }
}

}  // namespace

std::vector<PltStub> find_plt_stubs(const ElfFile& binary) {
  std::vector<PltStub> stubs;
  const ElfSection* relocations = binary.find_section(".rela.plt");
  if (relocations == nullptr) relocations = binary.find_section(".rel.plt");
  std::vector<Slot> slots = read_slots(binary, relocations, std::nullopt);

  if (binary.header().e_machine == EM_X86_64) {
    std::map<ElfAddress, PltTarget> targets;
    for (const Slot& slot : slots) targets[slot.address] = slot.target;
    if (binary.find_section(".plt.got") != nullptr || !binary.has_section_headers()) {
      for (const Slot& slot :
           read_slots(binary, binary.find_section(".rela.dyn"), R_X86_64_GLOB_DAT)) {
        targets[slot.address] = slot.target;
      }
    }
    for (const std::string_view name : {".plt", ".plt.sec", ".plt.got", ".iplt"}) {
      if (const ElfSection* section = binary.find_section(name))
        decode_x86_stubs(binary, *section, targets, stubs);
    }
    for (const ElfSection& section : binary.sections()) {
      if (!binary.has_section_headers() && !targets.empty() &&
          (section.header.sh_flags & SHF_EXECINSTR) != 0)
        scan_for_x86_stubs(binary, section, targets, stubs);
    }
    return stubs;
  }

  const auto shape = plt_shape(binary.header().e_machine);
  if (slots.empty() || !shape) return stubs;
  // Elsewhere the stubs stand in the order of their slots.
  std::sort(slots.begin(), slots.end(),
            [](const Slot& a, const Slot& b) { return a.address < b.address; });
  ElfAddress base{};
  u64 size = 0;
  if (const ElfSection* plt = binary.find_section(".plt")) {
    base = ElfAddress{plt->header.sh_addr};
    size = plt->header.sh_size;
  } else if (const u64 target = binary.word_at(slots.front().address);
             target != 0 && !binary.has_section_headers()) {
    base = ElfAddress{target - shape->unbound_target};
    size = shape->header_size + slots.size() * shape->stub_size;
  }
  u64 start = shape->header_size;
  for (const Slot& slot : slots) {
    if (start + shape->stub_size > size) break;
    stubs.push_back({base + start, shape->stub_size, slot.target});
    start += shape->stub_size;
  }
  return stubs;
}

}  // namespace reperf
