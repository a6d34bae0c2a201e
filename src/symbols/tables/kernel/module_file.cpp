#include "symbols/tables/kernel/module_file.h"

#include "base/strings/text.h"
#include "symbols/tables/dwarf/dwarf_reader.h"

namespace reperf {
namespace {

/// For a compressed file and for the code, in bytes. The largest real modules have a tenth of it.
constexpr u64 kLargestModule = 1024 * kMiB;

/// The addresses that DWARF is given for place 0, since 0 stands for discarded code, and for the
/// sections that have no place.
constexpr u64 kPlacedAddress = 4 * kKiB;
constexpr u64 kUnplacedAddress = 2 * kLargestModule;

/// The kernel's release, and then words for the parts of its configuration that modules depend on.
std::string vermagic_of(const ElfFile& file) {
  const ElfSection* section = file.find_section(".modinfo");
  const std::string fields = section != nullptr ? file.contents(*section) : "";
  for (std::string_view rest = fields; !rest.empty();) {
    std::string_view field = take_until(rest, '\0');
    if (take_until(field, '=') == "vermagic") return std::string(field);
  }
  return {};
}

/// The loader fills these with stubs, as many as the machine that it runs on needs.
bool is_sized_by_loader(std::string_view name) {
  return is_one_of(name, ".plt .got.plt .stubs .text.ftrace_trampoline");
}

/// The size of what a relocation writes, if it is a plain address; otherwise 0.
size_t address_size(unsigned machine, u64 type) {
  struct Types {
    unsigned machine;
    u64 narrow;
    u64 wide;
  };
  static constexpr std::array<Types, 3> kTypes{{{EM_X86_64, R_X86_64_32, R_X86_64_64},
                                                {EM_AARCH64, R_AARCH64_ABS32, R_AARCH64_ABS64},
                                                {EM_PPC64, R_PPC64_ADDR32, R_PPC64_ADDR64}}};
  const auto* types = std::ranges::find(kTypes, machine, &Types::machine);
  if (types == kTypes.end()) return 0;
  return type == types->narrow ? sizeof(u32) : type == types->wide ? sizeof(u64) : 0;
}

}  // namespace

std::optional<ModuleFile> ModuleFile::open(UniqueFd fd) {
  if (!fd) return std::nullopt;
  auto file = ElfFile::open(duplicate(fd.get()));
  if (!file && static_cast<u64>(file_status(fd.get()).st_size) <= kLargestModule)
    file = ElfFile::from_memory(expand_file(read_whole(fd.get())));
  if (!file || file->header().e_type != ET_REL) return std::nullopt;
  return ModuleFile(std::move(*file));
}

ModuleFile::ModuleFile(ElfFile elf) : elf_(std::move(elf)) {
  const std::string vermagic = vermagic_of(elf_);
  release_ = vermagic.substr(0, vermagic.find(' '));
  // These machines' loaders put tables of their own before the code.
  if (elf_.header().e_machine == EM_S390 || elf_.header().e_machine == EM_PARISC) return;
  // A kernel that cannot unload modules treats their exit code as init code.
  const bool keeps_exit = vermagic.empty() || is_one_of("mod_unload", vermagic);
  constexpr u64 kCode = SHF_ALLOC | SHF_EXECINSTR;
  u64 end = 0;
  for (const ElfSection& section : elf_.sections()) {
    const GElf_Shdr& header = section.header;
    if (is_sized_by_loader(section.name)) break;
    starts_.emplace_back();
    if ((header.sh_flags & kCode) != kCode || section.name.starts_with(".init") ||
        (section.name.starts_with(".exit") && !keeps_exit))
      continue;
    if (header.sh_addralign > kLargestModule || header.sh_size > kLargestModule) break;
    const u64 start = round_up(end, std::bit_ceil(header.sh_addralign));
    end = start + header.sh_size;
    if (end > kLargestModule) break;
    starts_.back() = start;
  }
}

std::shared_ptr<const SymbolTable> ModuleFile::symbols() const {
  SymbolTableBuilder builder;
  ElfSymbols table(elf_, SHT_SYMTAB);
  const u32 names = builder.next_name();
  table.for_each([&](GElf_Sym symbol, const char* name) {
    const unsigned type = GELF_ST_TYPE(symbol.st_info);
    const auto start = start_of(symbol.st_shndx);
    // Assemblers leave local labels and marks such as $x, which name no function.
    if (!start || (type != STT_FUNC && (type != STT_NOTYPE || *name == '$' || *name == '.')))
      return;
    if (elf_.header().e_machine == EM_ARM) symbol.st_value &= ~u64{1};
    const u64 size = elf_.sections()[symbol.st_shndx].header.sh_size;
    if (symbol.st_value >= size) return;
    builder.add(*start + symbol.st_value, symbol.st_size, size - symbol.st_value,
                names + symbol.st_name,
                GELF_ST_BIND(symbol.st_info) == STB_GLOBAL ? Binding::global : Binding::local);
  });
  builder.add_strings(table.take_strings());
  return builder.finish();
}

template <class Wanted, class Visit>
void ModuleFile::for_each_relocation(Wanted wanted, Visit visit) const {
  const std::vector<ElfSection>& sections = elf_.sections();
  // Damaged sections can all claim the same bytes.
  u64 room = elf_.size();
  for (const ElfSection& section : sections) {
    const GElf_Shdr& header = section.header;
    if (header.sh_type != SHT_RELA || header.sh_info >= sections.size() ||
        header.sh_link >= sections.size() || !wanted(header.sh_info))
      continue;
    if (__builtin_sub_overflow(room, header.sh_size, &room)) return;
    Elf_Data* entries = elf_.entries(section);
    Elf_Data* symbols = elf_.entries(sections[header.sh_link]);
    GElf_Rela relocation{};
    GElf_Sym symbol{};
    for (int index = 0; ::gelf_getrela(entries, index, &relocation) != nullptr; ++index) {
      if (::gelf_getsym(symbols, static_cast<int>(GELF_R_SYM(relocation.r_info)), &symbol) !=
          nullptr)
        visit(header.sh_info, relocation, symbol);
    }
  }
}

std::shared_ptr<const SourceMap> ModuleFile::source_map() const {
  const std::vector<ElfSection>& sections = elf_.sections();
  DwarfSections dwarf(elf_);
  std::string* bytes = nullptr;
  const auto select = [&](size_t section) {
    const auto found = dwarf.contents.find(plain_section_name(sections[section].name));
    bytes = found != dwarf.contents.end() ? &found->second : nullptr;
    return bytes != nullptr;
  };
  bool relocated = false;
  for_each_relocation(select, [&](size_t, const GElf_Rela& relocation, const GElf_Sym& symbol) {
    const size_t size = address_size(elf_.header().e_machine, GELF_R_TYPE(relocation.r_info));
    if (size == 0 || size > bytes->size() || relocation.r_offset > bytes->size() - size) return;
    u64 value = symbol.st_value + static_cast<u64>(relocation.r_addend);
    if (const auto start = start_of(symbol.st_shndx)) {
      value += kPlacedAddress + *start;
    } else if (symbol.st_shndx < sections.size() &&
               (sections[symbol.st_shndx].header.sh_flags & SHF_ALLOC) != 0) {
      value += kUnplacedAddress;
    }
    ByteWriter field(elf_.order());
    size == sizeof(u32) ? field.write(static_cast<u32>(value)) : field.write(value);
    bytes->replace(relocation.r_offset, size, field.bytes());
    relocated = true;
  });
  if (!relocated) return nullptr;
  const auto reader = std::make_shared<DwarfReader>(std::move(dwarf), DwarfReader::OtherFiles());
  return std::make_shared<SourceMap>([reader](FileOffset place) {
    return reader->frames_at(ElfAddress{kPlacedAddress + raw(place)});
  });
}

std::optional<FileOffset> ModuleFile::offset_of(u64 place) const {
  for (size_t index = 0; index < starts_.size(); ++index) {
    const GElf_Shdr& header = elf_.sections()[index].header;
    const auto start = starts_[index];
    if (start && place - *start < header.sh_size && header.sh_type != SHT_NOBITS)
      return FileOffset{header.sh_offset + (place - *start)};
  }
  return std::nullopt;
}

std::map<u64, std::string> ModuleFile::references() const {
  constexpr size_t kLongestName = 512;
  const std::string strings = ElfSymbols(elf_, SHT_SYMTAB).take_strings();
  std::map<u64, std::string> found;
  for_each_relocation(
      [&](size_t section) { return start_of(section).has_value(); },
      [&](size_t section, const GElf_Rela& relocation, const GElf_Sym& symbol) {
        std::string_view name;
        if (symbol.st_name != 0 && symbol.st_name < strings.size()) {
          name = until_nul(std::string_view(strings).substr(symbol.st_name, kLongestName));
        } else if (symbol.st_shndx < elf_.sections().size()) {
          name = elf_.sections()[symbol.st_shndx].name.substr(0, kLongestName);
        }
        found[start_of(section).value_or(0) + relocation.r_offset] = printable(name);
      });
  return found;
}

}  // namespace reperf
