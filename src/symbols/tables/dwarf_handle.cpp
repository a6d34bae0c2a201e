#include "symbols/tables/dwarf_handle.h"

namespace reperf {

DwarfHandle open_dwarf(const ElfFile& file) {
  return DwarfHandle(::dwarf_begin_elf(file.handle(), DWARF_C_READ, nullptr));
}

bool has_terminated_strings(Dwarf* dwarf) {
  Elf* elf = ::dwarf_getelf(dwarf);
  size_t names = 0;
  if (::elf_getshdrstrndx(elf, &names) != 0) return false;
  for (Elf_Scn* section = nullptr; (section = ::elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header{};
    const char* spelled = ::gelf_getshdr(section, &header) != nullptr
                              ? ::elf_strptr(elf, names, header.sh_name)
                              : nullptr;
    const std::string_view name = spelled != nullptr ? spelled : "";
    if (!name.ends_with("_str") && !name.ends_with("_str.dwo")) continue;
    // libdw has expanded those that were compressed.
    const Elf_Data* data = ::elf_getdata(section, nullptr);
    if (data != nullptr && data->d_buf != nullptr && data->d_size > 0 &&
        static_cast<const char*>(data->d_buf)[data->d_size - 1] != '\0')
      return false;
  }
  return true;
}

}  // namespace reperf
