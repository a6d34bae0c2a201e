#pragma once

#include <map>
#include <set>
#include "base/threads/once.h"
#include "symbols/binary.h"
#include "symbols/finding/origin.h"
#include "symbols/tables/kernel/module_file.h"

namespace reperf {

/// What a module's file is wanted for. Distributions keep the DWARF in a file of its own.
enum class ModuleNeed : u8 { symbols, code, dwarf };

/// Finds the .ko files of a recording's kernel modules. Any thread may use it.
class ModuleFinder {
 public:
  /// The arguments must outlive it.
  ModuleFinder(const SymbolOptions& options, const RecordingOrigin& origin)
      : options_(options), origin_(origin) {}

  /// It looks in the recording, at the path, in the cache, in the folders of the recorded release
  /// and on servers. Nothing for other binaries and for a guest's modules.
  [[nodiscard]] std::optional<ModuleFile> find(const BinaryIdentity& module, ModuleNeed need) const;

  /// Adds a module's files to those of an archive.
  void collect(const BinaryIdentity& module, std::vector<Attachment>& files) const;

 private:
  [[nodiscard]] std::vector<std::string> candidates(const BinaryIdentity& module) const;
  [[nodiscard]] bool is_recorded_file(const ModuleFile& file, const timespec& changed,
                                      const BinaryIdentity& module) const;
  void list_installed() const;

  const SymbolOptions& options_;
  const RecordingOrigin& origin_;
  mutable Once listing_;
  /// The paths of the recorded release's modules, by names such as "[kvm_amd]".
  mutable std::map<std::string, std::set<std::string>> installed_;
};

}  // namespace reperf
