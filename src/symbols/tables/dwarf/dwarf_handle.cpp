#include "symbols/tables/dwarf/dwarf_handle.h"

#include <algorithm>
#include <array>
#include <new>

namespace reperf {
namespace {

constexpr std::array<std::string_view, 9> kDwarfSectionNames{
    ".debug_info",        ".debug_abbrev", ".debug_line",   ".debug_line_str", ".debug_str",
    ".debug_str_offsets", ".debug_addr",   ".debug_ranges", ".debug_rnglists"};

__attribute__((noreturn)) void throw_out_of_memory() { throw std::bad_alloc(); }

/// Returns its index.
size_t add_section(Elf* elf, u32 type, size_t name, Bytes bytes) {
  Elf_Scn* section = ::elf_newscn(elf);
  Elf_Data* data = ::elf_newdata(section);
  GElf_Shdr header{.sh_name = static_cast<u32>(name), .sh_type = type, .sh_size = bytes.size()};
  if (data == nullptr || ::gelf_update_shdr(section, &header) == 0) throw std::bad_alloc();
  data->d_buf = const_cast<char*>(bytes.data());
  data->d_size = bytes.size();
  return ::elf_ndxscn(section);
}

}  // namespace

std::string plain_section_name(std::string_view name) {
  constexpr size_t kLongest = 32;
  if (name.size() > kLongest) return {};
  return name.starts_with(".z") ? std::string(name).erase(1, 1) : std::string(name);
}

DwarfSections::DwarfSections(const ElfFile& file, std::string_view suffix)
    : order(file.order()), is_64_bit(file.is_64_bit()), file_size(file.size()) {
  if (!has_plausible_sections(file)) return;
  for (const ElfSection& section : file.sections()) {
    if (!section.name.ends_with(suffix)) continue;
    const std::string name =
        plain_section_name(section.name.substr(0, section.name.size() - suffix.size()));
    if (std::ranges::find(kDwarfSectionNames, name) == kDwarfSectionNames.end()) continue;
    // GCC gives each type unit of a .dwo file a section of its own.
    std::string& kept = contents[name];
    kept = kept.empty() ? expanded_contents(file, section)
                        : std::move(kept) + expanded_contents(file, section);
  }
}

Bytes DwarfSections::operator[](std::string_view name) const {
  const auto found = contents.find(name);
  return found != contents.end() ? Bytes(found->second) : Bytes();
}

DwarfHandle::DwarfHandle(const DwarfSections& sections, Parts parts)
    : names_(std::make_unique<std::string>(1, '\0')) {
  // libdw reads beyond a table of strings that lacks its last NUL, but a std::string ends with one.
  for (const auto& [name, bytes] : sections.contents) parts.try_emplace(name, bytes);
  // A supplementary file may hold nothing but strings, which libdw would not take for DWARF.
  parts.try_emplace(".debug_line", std::string_view("\0", 1));

  // libelf wants a descriptor even for what is never written.
  const UniqueFd unused = memory_file();
  elf_.reset(::elf_begin(unused.get(), ELF_C_WRITE, nullptr));
  GElf_Ehdr header{};
  if (!elf_ ||
      ::gelf_newehdr(elf_.get(), sections.is_64_bit ? ELFCLASS64 : ELFCLASS32) == nullptr ||
      ::gelf_getehdr(elf_.get(), &header) == nullptr)
    throw std::bad_alloc();
  for (const auto& [name, bytes] : parts) {
    add_section(elf_.get(), SHT_PROGBITS, names_->size(), bytes);
    names_->append(name).push_back('\0');
  }
  header.e_shstrndx = static_cast<u16>(add_section(elf_.get(), SHT_STRTAB, 0, *names_));
  header.e_ident[EI_CLASS] = sections.is_64_bit ? ELFCLASS64 : ELFCLASS32;
  header.e_ident[EI_DATA] = sections.order == ByteOrder::big ? ELFDATA2MSB : ELFDATA2LSB;
  ::gelf_update_ehdr(elf_.get(), &header);
  ::elf_cntl(elf_.get(), ELF_C_FDDONE);

  dwarf_.reset(::dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr));
  // By itself, libdw would end the process.
  if (dwarf_) ::dwarf_new_oom_handler(dwarf_.get(), throw_out_of_memory);
}

Dwarf_Word number_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  return ::dwarf_formudata(::dwarf_attr(&die, name, &attribute), &value) == 0 ? value : 0;
}

const char* text_attribute(Dwarf_Die& die, std::initializer_list<unsigned> names) {
  for (const unsigned name : names) {
    Dwarf_Attribute attribute;
    if (const char* text = ::dwarf_formstring(::dwarf_attr(&die, name, &attribute))) return text;
  }
  return nullptr;
}

}  // namespace reperf
