#pragma once

#include <map>
#include "symbols/finding/file_finder.h"
#include "symbols/finding/file_tree.h"
#include "symbols/tables/dwarf/split_dwarf.h"

namespace reperf {

/// Finds the .dwp and .dwo files of one binary. A file counts only if it holds the unit's id, so
/// many places can be tried. One thread at a time may use it.
class SplitFinder {
 public:
  /// The arguments must outlive it.
  SplitFinder(const SymbolOptions& options, const BinaryIdentity& binary, const BuildId& id)
      : options_(options), binary_(binary), build_id_(id) {}

  /// Null if no file holds the unit.
  [[nodiscard]] std::shared_ptr<const SplitFile> find(const SplitLink& link);

  /// A warning about the units that were not found, with its fix; empty if there were none.
  [[nodiscard]] std::string problem() const;

  /// Adds the files that hold these units to those of an archive.
  void collect(std::span<const SplitLink> links, std::vector<Attachment>& files);

 private:
  struct Found {
    ElfFile file;
    std::shared_ptr<const SplitFile> units;
  };

  /// Finds the trees, the packages and what an archive has, on first use.
  void open_packages();
  [[nodiscard]] std::string path_in(const FileTree& tree) const {
    return tree.inner_path(without_deleted_suffix(binary_.path));
  }
  /// Null if none holds the unit.
  [[nodiscard]] const Found* find_package(DwoId id);
  [[nodiscard]] std::optional<Found> find_object(const SplitLink& link);

  const SymbolOptions& options_;
  const BinaryIdentity& binary_;
  BuildId build_id_;
  bool has_opened_ = false;
  /// Ours or that of --symfs, and that of the binary's process if it still runs in a container.
  std::vector<FileTree> trees_;
  std::vector<Found> packages_;
  /// The .dwo files of an archive, and where each lies among them.
  UniqueFd archived_;
  std::map<DwoId, Section> archived_at_;
  /// The last .dwo file, since one that link-time optimisation wrote may hold many units.
  std::shared_ptr<const SplitFile> last_object_;
  /// The first by name, which is the same whichever unit was hit first.
  std::optional<std::string> missing_;
};

}  // namespace reperf
