#include "symbols/finding/symbol_sources.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "symbols/finding/symbol_loader.h"

namespace reperf {
namespace {

std::string whereabouts_of(const ElfFile& file) {
  const std::string path = file.path();
  return path.empty() ? "a copy in memory" : path;
}

std::string elf_symbol_source(const Binary& binary) {
  const FileFinder& files = binary.loader().files();
  const auto file = files.find_binary(binary.identity()).file;
  if (!file) return "a file that is gone now";
  if (const auto debug = files.find_debug(*file, binary.identity(), DebugNeed::symbols))
    return formatted("{} and the debug file {}", whereabouts_of(*file), whereabouts_of(*debug));
  const bool is_stripped = file->find_section_of_type(SHT_SYMTAB) == nullptr;
  return whereabouts_of(*file) + (is_stripped ? ", which is stripped and has no debug file" : "");
}

std::string symbol_source(const Binary& binary) {
  const BinaryIdentity& identity = binary.identity();
  const KernelLocator& kernel = binary.loader().kernel();
  if (is_guest(identity.mode))
    return binary.symbols().image.empty() ? "the guest's files or memory" : binary.symbols().image;
  switch (identity.kind) {
    case BinaryKind::file:
    case BinaryKind::vdso: return elf_symbol_source(binary);
    case BinaryKind::kernel: return kernel.source();
    case BinaryKind::module: {
      if (kernel.lists(identity)) return "the kernel's list";
      const auto file = kernel.modules().find(identity, ModuleNeed::symbols);
      return file ? whereabouts_of(file->elf()) : "a file that is gone now";
    }
    case BinaryKind::generated: return "the recording";
    default: return "what its JIT wrote";
  }
}

}  // namespace

std::string describe_symbol_source(const Binary& binary) {
  const BinaryKind kind = binary.identity().kind;
  if (kind == BinaryKind::unknown || kind == BinaryKind::anonymous) return "";
  const LoadedSymbols& symbols = binary.symbols();
  if (!symbols.table) {
    return formatted("{}: no symbols. {}", binary.long_name(),
                     symbols.problem.empty() ? "No file with any was found." : symbols.problem);
  }
  return formatted("{}: {} from {}", binary.long_name(), counted(symbols.table->size(), "symbol"),
                   printable(symbol_source(binary)));
}

}  // namespace reperf
