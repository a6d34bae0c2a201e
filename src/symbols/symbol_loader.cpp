#include "symbols/symbol_loader.h"

#include <cerrno>

#include "base/formatted.h"
#include "base/text.h"
#include "symbols/elf_symbols.h"
#include "symbols/file_check.h"

namespace reperf {
namespace {

LoadedSymbols single_symbol(const BinaryIdentity& binary) {
  SymbolTableBuilder builder;
  builder.add(0, binary.length, 0, builder.add_name(binary.path), Binding::global);
  return {builder.finish()};
}

}  // namespace

SymbolLoader::SymbolLoader(SymbolOptions options, const RecordingOrigin& origin)
    : options_(std::move(options)), origin_(origin), kernel_(options_, origin), guests_(options_) {
  const std::string& root = options_.directories.root;
  struct stat status {};
  if (!root.empty() && (::stat(root.c_str(), &status) != 0 || !S_ISDIR(status.st_mode))) {
    throw Error(formatted("'{}' is not a directory", printable(root)),
                "Give --symfs a copy of the recorded machine's root.");
  }
}

LoadedSymbols SymbolLoader::load(const BinaryIdentity& binary) const {
  if (binary.guest != Pid::none) return guests_.load(binary);
  switch (binary.kind) {
    case BinaryKind::file: return load_file(binary);
    case BinaryKind::vdso: return load_vdso(binary);
    case BinaryKind::kernel: return kernel_.load_kernel(binary);
    case BinaryKind::module: return kernel_.load_module(binary);
    case BinaryKind::generated: return single_symbol(binary);
    case BinaryKind::unknown:
    case BinaryKind::anonymous: break;
  }
  return {};
}

LoadedSymbols SymbolLoader::symbols_of(const ElfFile& file, const std::string& path) const {
  std::optional<ElfFile> debug;
  if (file.find_section_of_type(SHT_SYMTAB) == nullptr) {
    debug = find_debug_file(file, path, options_.directories);
  }
  return {read_elf_symbols(file, debug ? &*debug : nullptr)};
}

bool SymbolLoader::is_recorded_file(const ElfFile& file, const BinaryIdentity& binary) const {
  if (!binary.build_id.empty()) return file.build_id() == binary.build_id;
  // The user vouches for the files in a copy of another machine's root.
  if (!options_.directories.root.empty()) return true;
  // A file can be overwritten in place, which keeps its inode.
  if (origin_.predates(file_status(file.fd()).st_mtim)) return false;
  return binary.file.known() ? is_same_file(file.fd(), binary.file) : origin_.is_this_host();
}

LoadedSymbols SymbolLoader::load_file(const BinaryIdentity& binary) const {
  const std::string path = options_.directories.root + binary.path;
  UniqueFd fd = open_regular_file(path);
  std::string trouble = fd ? (origin_.is_this_host() ? "has changed since the recording"
                                                     : "is not known to be the recorded file")
                           : formatted("cannot be read ({})", errno_text(errno));
  const bool present = static_cast<bool>(fd);
  const auto file = ElfFile::open(std::move(fd));
  if (file && is_recorded_file(*file, binary)) return symbols_of(*file, binary.path);
  // Programs map data files too.
  if (present && !file && binary.build_id.empty()) return {};

  if (!binary.build_id.empty()) {
    if (const auto copy = open_with_build_id(options_.directories.cached(binary.build_id, "elf"),
                                             binary.build_id)) {
      LoadedSymbols symbols = symbols_of(*copy, binary.path);
      if (present) {
        symbols.problem = formatted("{} {}; its names come from the copy in {}.", printable(path),
                                    trouble, options_.directories.build_id_cache);
      }
      return symbols;
    }
  }
  const std::string wanted =
      binary.build_id.empty() ? "" : formatted(" (build id {})", binary.build_id.hex());
  return {
      .problem = formatted(
          "{} {}, so its addresses have no names. Put the recorded file{} there or under --symfs.",
          printable(path), trouble, wanted)};
}

LoadedSymbols SymbolLoader::load_vdso(const BinaryIdentity& binary) const {
  auto image = ElfFile::from_memory(own_vdso());
  const bool is_ours = binary.build_id.empty()
                           ? origin_.is_running_kernel() && binary.path == "[vdso]"
                           : image && image->build_id() == binary.build_id;
  if (!is_ours) {
    if (binary.build_id.empty()) return {};
    image =
        open_with_build_id(options_.directories.cached(binary.build_id, "vdso"), binary.build_id);
  }
  return image ? symbols_of(*image, binary.path) : LoadedSymbols{};
}

}  // namespace reperf
