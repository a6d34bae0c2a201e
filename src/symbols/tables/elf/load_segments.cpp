#include "symbols/tables/elf/load_segments.h"

#include "symbols/tables/elf/elf_file.h"

namespace reperf {

std::vector<LoadSegment> load_segments(const ElfFile& file) {
  std::vector<LoadSegment> segments;
  GElf_Phdr header{};
  for (int index = 0;
       index < file.header().e_phnum && ::gelf_getphdr(file.handle(), index, &header) != nullptr;
       ++index) {
    if (header.p_type != PT_LOAD) continue;
    segments.push_back({FileOffset{header.p_offset}, header.p_filesz, ElfAddress{header.p_vaddr},
                        (header.p_flags & PF_X) != 0, (header.p_flags & PF_W) != 0,
                        header.p_memsz});
  }
  return segments;
}

}  // namespace reperf
