#pragma once

#include <optional>
#include <string>

#include <functional>
#include <vector>
#include "symbols/tables/elf_file.h"

namespace reperf {

/// Directories in which files are looked up by build id.
struct SymbolDirectories {
  /// --symfs: the prefix of every path that a recording names.
  std::string root;
  /// A cache in perf's layout.
  std::string build_id_cache;
  /// Our own cache; empty for none.
  std::string own_cache;

  /// The usual places for this user.
  static SymbolDirectories standard();

  /// The path of a cached file such as "elf" or "kallsyms".
  [[nodiscard]] std::string cached(const BuildId& id, std::string_view leaf) const;
};

/// The file at `path`, if it is ELF and has this build id.
std::optional<ElfFile> open_with_build_id(const std::string& path, const BuildId& id);

/// The separate debug file of the binary that was at `path`, found by build id or through
/// .gnu_debuglink. A candidate must belong to that binary, and `serves` must accept it.
std::optional<ElfFile> find_debug_file(const ElfFile& binary, const std::string& path,
                                       const SymbolDirectories& directories,
                                       const std::function<bool(const ElfFile&)>& serves);

/// The paths to try for a dwz file. `link` is its name in the .gnu_debugaltlink of the debug file
/// of the binary at `binary_path`.
std::vector<std::string> shared_debug_candidates(const std::string& binary_path,
                                                 const std::string& link, const BuildId& id,
                                                 const SymbolDirectories& directories);

}  // namespace reperf
