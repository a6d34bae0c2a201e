#include "symbols/finding/data_symbols.h"

#include "symbols/finding/symbol_loader.h"
#include "symbols/tables/elf/elf_file.h"

namespace reperf {
namespace {

void add_variables(SymbolTableBuilder& builder, const ElfFile& file, u32 type) {
  ElfSymbols symbols(file, type);
  if (symbols.empty()) return;
  const u32 names_start = builder.next_name();
  symbols.for_each([&](const GElf_Sym& symbol, const char*) {
    if (GELF_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_size == 0 ||
        symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS)
      return;
    builder.add(symbol.st_value, symbol.st_size, 0, names_start + symbol.st_name,
                GELF_ST_BIND(symbol.st_info) == STB_GLOBAL ? Binding::global : Binding::local);
  });
  builder.add_strings(symbols.take_strings());
}

}  // namespace

DataSymbols::DataSymbols(const Binary& binary) {
  const FileFinder& files = binary.loader().files();
  const std::optional<ElfFile> file = files.find_binary(binary.identity()).file;
  if (!file) return;
  segments_ = load_segments(*file);
  const auto debug = files.find_debug(*file, binary.identity(), DebugNeed::symbols);
  SymbolTableBuilder builder;
  add_variables(builder, debug ? *debug : *file, SHT_SYMTAB);
  add_variables(builder, *file, SHT_DYNSYM);
  table_ = builder.finish();
}

std::optional<u64> DataSymbols::load_bias(Address start, u64 length, FileOffset offset) const {
  for (const LoadSegment& segment : segments_) {
    if (segment.executable && segment.offset < offset + length &&
        offset < segment.offset + segment.size)
      return raw(start) + (segment.offset - offset) - raw(segment.address);
  }
  return std::nullopt;
}

bool DataSymbols::holds(ElfAddress address) const {
  return !segments_.empty() && segments_.front().address <= address &&
         address < segments_.back().address + segments_.back().size_in_memory;
}

}  // namespace reperf
