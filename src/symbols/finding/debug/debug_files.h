#pragma once

#include <optional>
#include <string>
#include <vector>

#include "symbols/finding/debug/richness.h"
#include "symbols/finding/file_tree.h"
#include "symbols/tables/elf/elf_file.h"

namespace reperf {

constexpr std::string_view kSystemDebugDirectory = "/usr/lib/debug";

/// "DIRECTORY/.build-id/XX/REST", for a build id in hexadecimal.
std::string build_id_path(std::string_view directory, std::string_view hex);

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

/// Where a package installs the debug file of this build.
std::string system_debug_path(const BuildId& id);

/// The file at `path`, if it is ELF and has this build id.
std::optional<ElfFile> open_with_build_id(const std::string& path, const BuildId& id);

/// Chooses the richest of the files that belong to one build.
class DebugSearch {
 public:
  /// For a file that meets the need better than `binary`, which must outlive the search.
  DebugSearch(const ElfFile& binary, DebugNeed need);
  /// For any file of a build whose binary is missing.
  explicit DebugSearch(const BuildId& id) : id_(id) {}

  /// Takes the file if it belongs to the build and is the richest so far.
  void consider(UniqueFd fd);
  /// Considers the places in a tree that the build id and .gnu_debuglink lead to, for the binary
  /// that was mapped from `path`.
  void look_in(const FileTree& tree, const std::string& path);

  /// Whether the binary or a file that was found meets the need at all.
  [[nodiscard]] bool is_met() const { return best_richness_ > 0; }
  std::optional<ElfFile> take() { return std::move(best_); }

 private:
  const ElfFile* binary_ = nullptr;
  BuildId id_;
  DebugNeed need_ = DebugNeed::symbols;
  /// What .gnu_debuglink says; an empty name if there is none.
  std::string link_name_;
  u32 link_checksum_ = 0;
  u64 best_richness_ = 0;
  std::optional<ElfFile> best_;
};

/// The paths to try for a dwz file. `link` is its name in the .gnu_debugaltlink of the debug file
/// of the binary at `binary_path`.
std::vector<std::string> shared_debug_candidates(const std::string& binary_path,
                                                 const std::string& link, const BuildId& id,
                                                 const SymbolDirectories& directories);

}  // namespace reperf
