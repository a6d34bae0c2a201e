#pragma once

#include "symbols/guest_locator.h"
#include "symbols/kernel_locator.h"

namespace reperf {

/// Finds the symbols that belong to a recording's binaries, and refuses those that only share a
/// name with them. Any thread may use it.
class SymbolLoader {
 public:
  /// Throws if the options name something that cannot serve. The origin must outlive the loader.
  SymbolLoader(SymbolOptions options, const RecordingOrigin& origin);

  [[nodiscard]] LoadedSymbols load(const BinaryIdentity& binary) const;

  [[nodiscard]] const GuestLocator& guests() const { return guests_; }

 private:
  [[nodiscard]] LoadedSymbols load_file(const BinaryIdentity& binary) const;
  [[nodiscard]] LoadedSymbols load_vdso(const BinaryIdentity& binary) const;
  [[nodiscard]] LoadedSymbols symbols_of(const ElfFile& file, const std::string& path) const;
  [[nodiscard]] bool is_recorded_file(const ElfFile& file, const BinaryIdentity& binary) const;

  SymbolOptions options_;
  const RecordingOrigin& origin_;
  KernelLocator kernel_;
  GuestLocator guests_;
};

}  // namespace reperf
