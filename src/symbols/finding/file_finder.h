#pragma once

#include "symbols/binary.h"
#include "symbols/finding/debug/richness.h"
#include "symbols/finding/origin.h"
#include "symbols/finding/zip_members.h"
#include "symbols/tables/elf/elf_file.h"

namespace reperf {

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
  /// If only a separate debug file is left, it gives that: see ElfFile::has_code.
  [[nodiscard]] Found find_binary(const BinaryIdentity& binary) const;

  /// If a file is a zip, and `offset` lies in a library inside it, makes `file` the identity of
  /// that library and returns where it starts. Otherwise returns 0.
  u64 narrow_to_zip_member(BinaryIdentity& file, FileOffset offset) const;
  /// The debug file or other copy of the build that meets the need best; null if that is `file`.
  [[nodiscard]] std::unique_ptr<ElfFile> find_debug(const ElfFile& file,
                                                    const BinaryIdentity& binary,
                                                    DebugNeed need) const;
  /// The dwz file that a debug file names.
  [[nodiscard]] std::unique_ptr<ElfFile> find_shared_debug(const BinaryIdentity& binary,
                                                           const std::string& path,
                                                           const BuildId& id) const;

  [[nodiscard]] const SymbolOptions& options() const { return options_; }

 private:
  [[nodiscard]] Found find_file(const BinaryIdentity& binary) const;
  [[nodiscard]] std::optional<ElfFile> find_vdso(const BinaryIdentity& binary) const;
  [[nodiscard]] std::optional<ElfFile> find_elsewhere(const BinaryIdentity& binary) const;
  /// Empty unless the recorded file is a zip and is found.
  [[nodiscard]] UniqueFd find_zip(const BinaryIdentity& zip) const;
  void search_for_debug(DebugSearch& search, const BinaryIdentity& binary, const BuildId& id) const;
  /// For a file that the recording gives no id.
  [[nodiscard]] bool is_unchanged(int fd, const BinaryIdentity& binary) const;
  [[nodiscard]] bool is_recorded_file(const ElfFile& file, const BinaryIdentity& binary) const;
  /// Whether it is worth looking at the process that mapped the binary.
  [[nodiscard]] bool may_still_run(const BinaryIdentity& binary) const;

  const SymbolOptions& options_;
  const RecordingOrigin& origin_;
  mutable ZipMembers zips_;
};

/// The name under which an archive keeps a binary.
std::string attachment_name(const BinaryIdentity& binary);
std::string debug_attachment_name(const BinaryIdentity& binary);
std::string shared_debug_attachment_name(const BuildId& id);
constexpr std::string_view kKallsymsAttachment = "kallsyms";

}  // namespace reperf
