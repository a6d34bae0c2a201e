#include "symbols/tables/dwarf_handle.h"

#include <cerrno>
#include <cstddef>
#include <new>

namespace reperf {

namespace {

/// The memory that a section takes once it has been read, by its own account.
u64 expanded_size(const ElfFile& file, const ElfSection& section) {
  const GElf_Shdr& header = section.header;
  if (header.sh_type == SHT_NOBITS) return 0;
  const bool standard = (header.sh_flags & SHF_COMPRESSED) != 0;
  if (!standard && !section.name.starts_with(".zdebug"))
    return std::min(header.sh_size, file.size());
  const std::string start = file.read(header.sh_offset, 2 * sizeof(u64));
  if (start.size() < 2 * sizeof(u64)) return 0;
  // GNU's older form is "ZLIB" and a big-endian size.
  if (!standard) return start.starts_with("ZLIB") ? load<u64>(&start[4], ByteOrder::big) : 0;
  return file.is_64_bit() ? load<u64>(&start[offsetof(Elf64_Chdr, ch_size)], file.order())
                          : load<u32>(&start[offsetof(Elf32_Chdr, ch_size)], file.order());
}

/// libdw would do this too, but it silently goes on without a section that it could not read.
void read_debug_sections(const ElfFile& file) {
  for (const ElfSection& section : file.sections()) {
    if (!section.name.starts_with(".debug_") && !section.name.starts_with(".zdebug_")) continue;
    if (file.entries(section) == nullptr || (section.header.sh_flags & SHF_COMPRESSED) == 0)
      continue;
    errno = 0;
    if (::elf_compress(section.handle, 0, 0) < 0 && errno == ENOMEM) throw std::bad_alloc();
  }
}

__attribute__((noreturn)) void throw_out_of_memory() { throw std::bad_alloc(); }

}  // namespace

bool has_plausible_sections(const ElfFile& file) {
  u64 room = kMaxSectionExpansion * file.size() + kSectionAllowance;
  for (const ElfSection& section : file.sections()) {
    if (__builtin_sub_overflow(room, expanded_size(file, section), &room)) return false;
  }
  return true;
}

DwarfHandle open_dwarf(const ElfFile& file) {
  if (file.sections().empty() || !has_plausible_sections(file)) return nullptr;
  read_debug_sections(file);
  DwarfHandle dwarf(::dwarf_begin_elf(file.handle(), DWARF_C_READ, nullptr));
  // By itself, libdw would end the process.
  if (dwarf) ::dwarf_new_oom_handler(dwarf.get(), throw_out_of_memory);
  return dwarf;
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
