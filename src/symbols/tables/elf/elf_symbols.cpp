#include "symbols/tables/elf/elf_symbols.h"

#include <map>

#include "symbols/tables/elf/expansion.h"
#include "symbols/tables/elf/plt.h"
#include "symbols/tables/frames/frame_table.h"
#include "symbols/tables/go_table.h"

namespace reperf {
namespace {

bool names_code_or_data(const GElf_Sym& symbol, const char* name, const ElfSection& section) {
  if ((section.header.sh_flags & SHF_ALLOC) == 0) return false;
  const unsigned type = GELF_ST_TYPE(symbol.st_info);
  if (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT) return true;
  // Assembly labels have no type. Neither have the marks, such as $x and $d, with which Arm and
  // RISC-V assemblers tell code from data.
  const unsigned visibility = GELF_ST_VISIBILITY(symbol.st_other);
  return type == STT_NOTYPE && name[0] != '$' && visibility != STV_HIDDEN &&
         visibility != STV_INTERNAL && (section.header.sh_flags & SHF_EXECINSTR) != 0;
}

Binding binding_of(const GElf_Sym& symbol) {
  switch (GELF_ST_BIND(symbol.st_info)) {
    case STB_GLOBAL: return Binding::global;
    case STB_WEAK: return Binding::weak;
    default: return Binding::local;
  }
}

/// Opens MiniDebugInfo: a compressed ELF file inside the binary, in which some distributions keep
/// the symbols that they strip.
std::optional<ElfFile> open_mini_debug_info(const ElfFile& binary) {
  const ElfSection* section = binary.find_section(".gnu_debugdata");
  const std::string image = section != nullptr ? expand_file(binary.contents(*section)) : "";
  return image.empty() ? std::nullopt : ElfFile::from_memory(image);
}

/// Null for a symbol that is undefined or absolute.
const ElfSection* section_of(const ElfFile& file, const GElf_Sym& symbol, bool has_headers) {
  const auto& sections = file.sections();
  if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= SHN_LORESERVE) return nullptr;
  if (has_headers) return symbol.st_shndx < sections.size() ? &sections[symbol.st_shndx] : nullptr;
  const auto found = std::find_if(sections.begin(), sections.end(), [&](const ElfSection& section) {
    return (section.header.sh_flags & SHF_ALLOC) != 0 &&
           symbol.st_value - section.header.sh_addr < section.header.sh_size;
  });
  return found != sections.end() ? &*found : nullptr;
}

/// Keeps a symbol without a size from naming the code after it, whose own symbols may have been
/// stripped. Unwind tables still tell where functions begin and end.
class SizelessBounds {
 public:
  /// `has_locals` says that the symbols include those that are not exported.
  SizelessBounds(const ElfFile& binary, bool has_locals)
      : binary_(binary), has_locals_(has_locals) {
    for (const ElfSection& section : binary.sections()) {
      if ((section.header.sh_flags & SHF_EXECINSTR) == 0) continue;
      code_start_ = std::min(code_start_, ElfAddress{section.header.sh_addr});
      code_end_ = std::max(code_end_, ElfAddress{section.header.sh_addr + section.header.sh_size});
    }
  }

  u64 size_at(FileOffset start, u64 room) {
    // Every program has a few such functions from the C runtime, which are not worth the tables.
    constexpr u64 kLargestStartupFunction = 96;
    const auto address =
        has_locals_ && room <= kLargestStartupFunction ? std::nullopt : binary_.address_of(start);
    if (!address || *address < code_start_ || *address >= code_end_) return room;
    if (!frames_) frames_.emplace(read_eh_frame(binary_));
    const auto functions = frames_->functions();
    const auto next = std::upper_bound(functions.begin(), functions.end(), *address,
                                       [](ElfAddress wanted, const FrameTable::Function& function) {
                                         return wanted < function.start;
                                       });
    if (next != functions.end()) room = std::min(room, next->start - *address);
    const FrameTable::Function* own = has_locals_ ? nullptr : frames_->function_at(*address);
    return own != nullptr ? std::min(room, own->start + own->size - *address) : room;
  }

 private:
  const ElfFile& binary_;
  bool has_locals_;
  ElfAddress code_start_{~u64{0}};
  ElfAddress code_end_{};
  std::optional<FrameTable> frames_;
};

class ElfSymbolCollector {
 public:
  /// Symbols are placed by their offsets in `layout`, or by their addresses if that is null.
  explicit ElfSymbolCollector(const ElfFile* layout)
      : layout_(layout), copy_room_(layout != nullptr ? 4 * layout->size() : 0) {}

  /// False if `source` has no such table.
  bool add_table(const ElfFile& source, u32 type) {
    ElfSymbols table(source, type);
    if (table.empty()) return false;
    const bool has_headers = source.has_section_headers();
    const u32 names_start = builder_.next_name();
    builder_.reserve(table.size_hint());
    table.for_each([&](GElf_Sym symbol, const char* name) {
      const ElfSection* holder = section_of(source, symbol, has_headers);
      if (holder == nullptr || !names_code_or_data(symbol, name, *holder)) return;
      const ElfSection& section = *holder;
      const unsigned kind = GELF_ST_TYPE(symbol.st_info);
      if (kind == STT_FUNC && symbol.st_size != 0 && binding_of(symbol) == Binding::local)
        has_locals_ = true;
      // The lowest bit of a 32-bit Arm function's address selects the instruction set.
      if (source.header().e_machine == EM_ARM && kind == STT_FUNC) symbol.st_value &= ~u64{1};
      if (kind == STT_GNU_IFUNC) note_ifunc(ElfAddress{symbol.st_value}, name);
      const u64 into_section = symbol.st_value - section.header.sh_addr;
      const auto place = place_of(ElfAddress{symbol.st_value});
      if (!place || into_section >= section.header.sh_size) return;
      builder_.add(*place, symbol.st_size, section.header.sh_size - into_section,
                   names_start + symbol.st_name, binding_of(symbol));
    });
    builder_.add_strings(table.take_strings());
    return true;
  }

  void add_stubs(const ElfFile& binary) {
    for (const PltStub& stub : find_plt_stubs(binary)) {
      const std::string_view name = stub.target.name.empty()
                                        ? std::string_view(ifuncs_[stub.target.ifunc_resolver])
                                        : stub.target.name;
      if (const auto place = place_of(stub.start); place && take_copy_room(name))
        builder_.add(*place, stub.size, 0, builder_.add_name(std::string(name) + "@plt"),
                     Binding::global);
    }
  }

  void add_go_functions(const GoTable& table) {
    const u32 names_start = builder_.next_name();
    for (const GoTable::Function& function : table.functions()) {
      if (const auto place = place_of(function.start))
        builder_.add(*place, function.size, 0, names_start + function.name, Binding::global);
    }
    builder_.add_name(table.names());
  }

  std::shared_ptr<const SymbolTable> finish() {
    if (layout_ == nullptr) return builder_.finish();
    SizelessBounds bounds(*layout_, has_locals_);
    return builder_.finish(
        ~u64{0}, [&](u64 start, u64 room) { return bounds.size_at(FileOffset{start}, room); });
  }

 private:
  [[nodiscard]] std::optional<u64> place_of(ElfAddress address) const {
    if (layout_ == nullptr) return raw(address);
    const auto offset = layout_->offset_of(address);
    return offset ? std::optional(raw(*offset)) : std::nullopt;
  }

  /// Keeps the most public of an ifunc's names, such as strlen rather than __GI_strlen.
  void note_ifunc(ElfAddress ifunc_resolver, std::string_view name) {
    name = name.substr(0, name.find('@'));
    std::string& kept = ifuncs_[ifunc_resolver];
    if (name_preference(name) > name_preference(kept) && take_copy_room(name)) kept = name;
  }

  /// The names of stubs and ifuncs are copied, and in a damaged file all can be one huge name.
  bool take_copy_room(std::string_view name) {
    if (name.size() > copy_room_) return false;
    copy_room_ -= name.size();
    return true;
  }

  const ElfFile* layout_;
  u64 copy_room_;
  bool has_locals_ = false;
  SymbolTableBuilder builder_;
  std::map<ElfAddress, std::string> ifuncs_;
};

}  // namespace

std::shared_ptr<const SymbolTable> read_elf_symbols(const ElfFile& binary, const ElfFile* debug) {
  ElfSymbolCollector collector(&binary);
  if (debug == nullptr || !collector.add_table(*debug, SHT_SYMTAB)) {
    if (!collector.add_table(binary, SHT_SYMTAB)) {
      if (const auto mini = open_mini_debug_info(binary)) collector.add_table(*mini, SHT_SYMTAB);
      if (const auto go = GoTable::read(binary)) collector.add_go_functions(*go);
    }
    collector.add_table(binary, SHT_DYNSYM);
  }
  collector.add_stubs(binary);
  return collector.finish();
}

std::shared_ptr<const SymbolTable> read_elf_symbols_by_address(const ElfFile& binary) {
  ElfSymbolCollector collector(nullptr);
  collector.add_table(binary, SHT_SYMTAB);
  return collector.finish();
}

}  // namespace reperf
