#pragma once

#include "symbols/binary.h"
#include "symbols/finding/origin.h"

namespace reperf {

/// Loads what JITs have announced in a perf-PID.map or a jitdump. Any thread may use it.
class JitLoader {
 public:
  /// The arguments must outlive it.
  JitLoader(const SymbolOptions& options, const RecordingOrigin& origin)
      : options_(options), origin_(origin) {}

  [[nodiscard]] LoadedSymbols load(const BinaryIdentity& binary) const;
  /// Throws if the file is there and may not be used.
  [[nodiscard]] UniqueFd find_file(const BinaryIdentity& binary) const;

 private:
  const SymbolOptions& options_;
  const RecordingOrigin& origin_;
};

}  // namespace reperf
