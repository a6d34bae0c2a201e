#pragma once

#include "symbols/binary.h"
#include "symbols/finding/origin.h"
#include "symbols/tables/elf_file.h"

namespace reperf {

/// What a separate debug file is wanted for.
enum class DebugNeed : u8 { symbols, dwarf };

/// Finds the files that belong to a recording's binaries, and refuses those that only share a name
/// with them. Any thread may use it.
class FileFinder {
 public:
  struct Found {
    std::optional<ElfFile> file;
    /// A warning that includes its fix; empty if there is none.
    std::string problem;
  };

  /// The arguments must outlive it.
  FileFinder(const SymbolOptions& options, const RecordingOrigin& origin)
      : options_(options), origin_(origin) {}

  /// For files and the vdso. It looks in the recording, at the path, in the cache and on servers.
  [[nodiscard]] Found find_binary(const BinaryIdentity& binary) const;

  /// Null if the binary needs none for that purpose, or none is found.
  [[nodiscard]] std::unique_ptr<ElfFile> find_debug(const ElfFile& file,
                                                    const BinaryIdentity& binary,
                                                    DebugNeed need) const;
  /// The dwz file that a debug file names.
  [[nodiscard]] std::unique_ptr<ElfFile> find_shared_debug(const BinaryIdentity& binary,
                                                           const std::string& path,
                                                           const BuildId& id) const;

 private:
  [[nodiscard]] Found find_file(const BinaryIdentity& binary) const;
  [[nodiscard]] std::optional<ElfFile> find_vdso(const BinaryIdentity& binary) const;
  [[nodiscard]] bool is_recorded_file(const ElfFile& file, const BinaryIdentity& binary) const;

  const SymbolOptions& options_;
  const RecordingOrigin& origin_;
};

/// The name under which an archive keeps a binary.
std::string attachment_name(const BinaryIdentity& binary);
std::string debug_attachment_name(const BinaryIdentity& binary);
std::string shared_debug_attachment_name(const BuildId& id);
constexpr std::string_view kKallsymsAttachment = "kallsyms";

}  // namespace reperf
