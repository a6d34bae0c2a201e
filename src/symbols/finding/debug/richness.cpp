#include "symbols/finding/debug/richness.h"

#include <utility>
#include <vector>

namespace reperf {
namespace {

std::vector<std::pair<u64, u64>> code_extents(const ElfFile& file) {
  std::vector<std::pair<u64, u64>> extents;
  for (const GElf_Phdr& segment : file.segments()) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0)
      extents.emplace_back(segment.p_vaddr, segment.p_memsz);
  }
  return extents;
}

}  // namespace

bool has_dwarf(const ElfFile& file) {
  return file.find_section(".debug_info") != nullptr ||
         file.find_section(".zdebug_info") != nullptr;
}

u64 richness(const ElfFile& file, DebugNeed need) {
  if (need == DebugNeed::symbols) {
    const ElfSection* symbols = file.find_section_of_type(SHT_SYMTAB);
    return symbols != nullptr ? symbols->header.sh_size : 0;
  }
  // Sizes would say more about compression than about content.
  return has_dwarf(file) ? 1 : 0;
}

bool adds_to(const ElfFile& file, const ElfFile& other) {
  return richness(file, DebugNeed::symbols) > richness(other, DebugNeed::symbols) ||
         richness(file, DebugNeed::dwarf) > richness(other, DebugNeed::dwarf);
}

bool may_be_same_build(const ElfFile& a, const ElfFile& b) {
  return !a.has_code() || !b.has_code() || code_extents(a) == code_extents(b);
}

}  // namespace reperf
