#pragma once

#include <optional>

#include "base/threads/once.h"
#include "format/kernel_module.h"
#include "symbols/binary.h"
#include "symbols/finding/kernel/module_finder.h"
#include "symbols/finding/origin.h"
#include "symbols/tables/kernel/kallsyms.h"

namespace reperf {

/// Finds the symbols of a recording's kernel and modules. Any thread may use it.
class KernelLocator {
 public:
  /// Throws if the options name a file that is unusable. The arguments must outlive it.
  KernelLocator(const SymbolOptions& options, const RecordingOrigin& origin);

  [[nodiscard]] LoadedSymbols load_kernel(const BinaryIdentity& binary) const;
  [[nodiscard]] LoadedSymbols load_module(const BinaryIdentity& binary) const;
  /// Null unless the module's file with DWARF is found.
  [[nodiscard]] std::shared_ptr<const SourceMap> load_module_sources(
      const BinaryIdentity& binary) const;
  /// Where the kernel's symbols are from, as in "/proc/kallsyms".
  [[nodiscard]] const std::string& source() const { return found().source; }
  /// Whether a module's symbols are from there too, and not from its own file.
  [[nodiscard]] bool lists(const BinaryIdentity& module) const;
  [[nodiscard]] const ModuleFinder& modules() const { return modules_; }
  /// Whether a place in the kernel's symbol table lies in the code of the scheduler or the locks.
  [[nodiscard]] bool is_in_locking_text(u64 place) const;

 private:
  struct Found {
    KernelSymbols symbols;
    /// Set if the symbols are those of the kernel that is running now.
    std::optional<std::vector<KernelModule>> running_modules;
    std::string problem;
    /// The symbols have the addresses of the recorded boot, so they need no shift.
    bool as_recorded = false;
    std::string source;
  };

  const Found& found() const;
  [[nodiscard]] Found search() const;
  /// The problem is only the end of a sentence about the module.
  [[nodiscard]] LoadedSymbols listed_module(const BinaryIdentity& binary) const;

  const SymbolOptions& options_;
  const RecordingOrigin& origin_;
  ModuleFinder modules_;
  mutable Once searching_;
  mutable std::optional<Found> found_;
};

}  // namespace reperf
