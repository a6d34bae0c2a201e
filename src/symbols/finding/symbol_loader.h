#pragma once

#include "symbols/finding/file_finder.h"
#include "symbols/finding/jit_loader.h"
#include "symbols/finding/kernel/kernel_locator.h"
#include "symbols/guests/guest_locator.h"

namespace reperf {

/// Loads what there is to know about a recording's binaries. Any thread may use it.
class SymbolLoader {
 public:
  /// Throws if the options name something that is unusable.
  SymbolLoader(SymbolOptions options, std::shared_ptr<const RecordingOrigin> origin);

  [[nodiscard]] LoadedSymbols load(const BinaryIdentity& binary) const;
  [[nodiscard]] std::shared_ptr<const UnwindTable> load_unwind_table(
      const BinaryIdentity& binary) const;
  [[nodiscard]] std::shared_ptr<const SourceMap> load_source_map(
      const BinaryIdentity& binary) const;

  [[nodiscard]] const SymbolOptions& options() const { return options_; }
  [[nodiscard]] const RecordingOrigin& origin() const { return *origin_; }
  [[nodiscard]] const FileFinder& files() const { return files_; }
  [[nodiscard]] const JitLoader& jits() const { return jits_; }
  [[nodiscard]] const KernelLocator& kernel() const { return kernel_; }
  [[nodiscard]] const GuestLocator& guests() const { return guests_; }

 private:
  [[nodiscard]] LoadedSymbols load_elf(const BinaryIdentity& binary) const;

  SymbolOptions options_;
  std::shared_ptr<const RecordingOrigin> origin_;
  FileFinder files_;
  JitLoader jits_;
  KernelLocator kernel_;
  GuestLocator guests_;
  /// Of all the .eh_frame sections that it has read.
  mutable std::atomic<size_t> frame_bytes_ = 0;
};

}  // namespace reperf
