#include "symbols/finding/symbol_loader.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "symbols/finding/debug/source_loader.h"
#include "symbols/tables/dwarf/source_map.h"
#include "symbols/tables/elf/elf_symbols.h"
#include "symbols/tables/elf/expansion.h"
#include "symbols/tables/frames/unwind_table.h"
#include "symbols/tables/go_table.h"

namespace reperf {
namespace {

std::shared_ptr<const SourceMap> read_go_lines(std::optional<ElfFile> binary) {
  auto table = binary ? GoTable::read(*binary) : std::nullopt;
  if (!binary || !table) return nullptr;
  return std::make_shared<SourceMap>(
      [file = std::make_shared<const ElfFile>(std::move(*binary)),
       lines = std::make_shared<const GoTable>(std::move(*table))](FileOffset offset) {
        const auto address = file->address_of(offset);
        const auto line = address ? lines->line_at(*address) : std::nullopt;
        return line ? std::vector<SourceFrame>{{{}, line->file, line->number}}
                    : std::vector<SourceFrame>();
      });
}

LoadedSymbols single_symbol(const BinaryIdentity& binary) {
  SymbolTableBuilder builder;
  builder.add(0, binary.length, 0, builder.add_name(binary.path), Binding::global);
  return {builder.finish()};
}

}  // namespace

SymbolLoader::SymbolLoader(SymbolOptions options, std::shared_ptr<const RecordingOrigin> origin)
    : options_(std::move(options)),
      origin_(std::move(origin)),
      files_(options_, *origin_),
      jits_(options_, *origin_),
      kernel_(options_, *origin_),
      guests_(options_.guests) {
  const std::string& root = options_.directories.root;
  struct stat status {};
  if (!root.empty() && (::stat(root.c_str(), &status) != 0 || !S_ISDIR(status.st_mode))) {
    throw Error(formatted("'{}' is not a directory", printable(root)),
                "Give --symfs a copy of the recorded machine's root.");
  }
}

LoadedSymbols SymbolLoader::load(const BinaryIdentity& binary) const {
  switch (binary.kind) {
    case BinaryKind::file:
    case BinaryKind::vdso: return load_elf(binary);
    case BinaryKind::jit:
    case BinaryKind::jitdump: return jits_.load(binary);
    case BinaryKind::kernel: return kernel_.load_kernel(binary);
    case BinaryKind::module: return kernel_.load_module(binary);
    case BinaryKind::generated: return single_symbol(binary);
    case BinaryKind::unknown:
    case BinaryKind::anonymous: break;
  }
  return {};
}

LoadedSymbols SymbolLoader::load_elf(const BinaryIdentity& binary) const {
  FileFinder::Found found = files_.find_binary(binary);
  if (!found.file) return {.problem = std::move(found.problem)};
  const auto debug = files_.find_debug(*found.file, binary, DebugNeed::symbols);
  if (!has_plausible_sections(debug ? *debug : *found.file)) {
    found.problem = formatted(
        "{} has no source lines or inlined functions, since its debug sections are damaged or "
        "expand more than {}-fold. If they are sound, expand them with objcopy "
        "--decompress-debug-sections.",
        printable(binary.path), kMaxSectionExpansion);
  }
  return {read_elf_symbols(*found.file, debug.get()), 0, std::move(found.problem)};
}

std::shared_ptr<const UnwindTable> SymbolLoader::load_unwind_table(
    const BinaryIdentity& binary) const {
  if (binary.kind == BinaryKind::jitdump) return jits_.load_unwind_table(binary);
  auto file = files_.find_binary(binary).file;
  if (!file) return nullptr;
  const auto reopen = [this, &binary] {
    auto again = files_.find_binary(binary).file;
    return again ? std::make_unique<ElfFile>(std::move(*again)) : nullptr;
  };
  auto table = std::make_shared<UnwindTable>(
      std::move(*file), reopen, [this, &binary, reopen]() -> std::unique_ptr<ElfFile> {
        const auto again = reopen();
        return again ? files_.find_debug(*again, binary, DebugNeed::dwarf) : nullptr;
      });
  // A whole server's binaries have 100 MB of them, and checking its chains needs a twentieth.
  constexpr size_t kMostFrameBytes = 8 * kMiB;
  constexpr size_t kWorthLeaving = 32 * kKiB;
  const size_t size = table->eh_frame().section_size();
  if (frame_bytes_.fetch_add(size) > kMostFrameBytes && size > kWorthLeaving)
    table->leave_section_in_file();
  return table;
}

std::shared_ptr<const SourceMap> SymbolLoader::load_source_map(const BinaryIdentity& binary) const {
  if (binary.kind == BinaryKind::jitdump) return jits_.load_source_map(binary);
  if (binary.kind == BinaryKind::module) return kernel_.load_module_sources(binary);
  auto dwarf = read_source_map(files_, binary);
  return dwarf ? dwarf : read_go_lines(files_.find_binary(binary).file);
}

}  // namespace reperf
