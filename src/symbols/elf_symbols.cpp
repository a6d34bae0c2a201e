#include "symbols/elf_symbols.h"

#include <map>

#include "symbols/plt.h"

namespace reperf {
namespace {

bool names_code_or_data(const GElf_Sym& symbol, const ElfSection& section) {
  if (symbol.st_name == 0 || (section.header.sh_flags & SHF_ALLOC) == 0) return false;
  const unsigned type = GELF_ST_TYPE(symbol.st_info);
  if (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT) return true;
  // Assembly labels have no type.
  const unsigned visibility = GELF_ST_VISIBILITY(symbol.st_other);
  return type == STT_NOTYPE && visibility != STV_HIDDEN && visibility != STV_INTERNAL &&
         (section.header.sh_flags & SHF_EXECINSTR) != 0;
}

/// Arm and RISC-V assemblers mark runs of code and data with names such as $x and $d.
bool is_mapping_mark(const GElf_Sym& symbol, std::string_view strings) {
  return GELF_ST_TYPE(symbol.st_info) == STT_NOTYPE && strings[symbol.st_name] == '$';
}

Binding binding_of(const GElf_Sym& symbol) {
  switch (GELF_ST_BIND(symbol.st_info)) {
    case STB_GLOBAL: return Binding::global;
    case STB_WEAK: return Binding::weak;
    default: return Binding::local;
  }
}

using IfuncNames = std::map<ElfAddress, std::string>;

/// Keeps the plainest of an ifunc's names, such as strlen rather than __GI_strlen.
void note_ifunc(IfuncNames& ifuncs, ElfAddress chooser, std::string_view name) {
  name = name.substr(0, name.find('@'));
  const auto plainness = [](std::string_view text) {
    return std::pair(~text.find_first_not_of('_'), text.size());
  };
  std::string& kept = ifuncs[chooser];
  if (plainness(name) > plainness(kept)) kept = name;
}

/// Adds one table of `source`. False if it has no such table.
bool add_table(const ElfFile& source, u32 table_type, const ElfFile& binary,
               SymbolTableBuilder& builder, IfuncNames& ifuncs) {
  const auto& sections = source.sections();
  const ElfSection* table = source.find_section_of_type(table_type);
  if (table == nullptr || table->header.sh_link >= sections.size()) return false;
  Elf_Data* entries = source.entries(*table);
  if (entries == nullptr) return false;
  std::string strings = source.contents(sections[table->header.sh_link]);
  const u32 names_start = builder.next_name();
  builder.reserve(entries->d_size / sizeof(Elf64_Sym));

  GElf_Sym symbol{};
  for (int index = 0; ::gelf_getsym(entries, index, &symbol) != nullptr; ++index) {
    if (symbol.st_shndx >= std::min<size_t>(sections.size(), SHN_LORESERVE) ||
        symbol.st_name >= strings.size())
      continue;
    const ElfSection& section = sections[symbol.st_shndx];
    if (!names_code_or_data(symbol, section) || is_mapping_mark(symbol, strings)) continue;
    // The lowest bit of a 32-bit Arm function's address selects the instruction set.
    if (source.header().e_machine == EM_ARM && GELF_ST_TYPE(symbol.st_info) == STT_FUNC) {
      symbol.st_value &= ~u64{1};
    }
    if (GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC)
      note_ifunc(ifuncs, ElfAddress{symbol.st_value}, &strings[symbol.st_name]);
    const u64 into_section = symbol.st_value - section.header.sh_addr;
    const auto offset = binary.offset_of(ElfAddress{symbol.st_value});
    if (!offset || into_section >= section.header.sh_size) continue;
    builder.add(raw(*offset), symbol.st_size, section.header.sh_size - into_section,
                names_start + symbol.st_name, binding_of(symbol));
  }
  builder.add_strings(std::move(strings));
  return true;
}

}  // namespace

std::shared_ptr<const SymbolTable> read_elf_symbols(const ElfFile& binary, const ElfFile* debug) {
  SymbolTableBuilder builder;
  IfuncNames ifuncs;
  if (debug == nullptr || !add_table(*debug, SHT_SYMTAB, binary, builder, ifuncs)) {
    add_table(binary, SHT_SYMTAB, binary, builder, ifuncs);
    add_table(binary, SHT_DYNSYM, binary, builder, ifuncs);
  }
  for (const PltStub& stub : find_plt_stubs(binary)) {
    if (const auto offset = binary.offset_of(stub.start)) {
      const std::string& name =
          stub.target.name.empty() ? ifuncs[stub.target.chooser] : stub.target.name;
      builder.add(raw(*offset), stub.size, 0, builder.add_name(name + "@plt"), Binding::global);
    }
  }
  return builder.finish();
}

}  // namespace reperf
