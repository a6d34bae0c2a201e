#pragma once

#include "symbols/binary.h"
#include "symbols/finding/origin.h"
#include "symbols/tables/jit/jit_symbols.h"

namespace reperf {

/// Loads what JITs have announced in a perf-PID.map or a jitdump. Any thread may use it.
class JitLoader {
 public:
  /// The arguments must outlive it.
  JitLoader(const SymbolOptions& options, const RecordingOrigin& origin)
      : options_(options), origin_(origin) {}

  [[nodiscard]] LoadedSymbols load(const BinaryIdentity& binary) const;
  /// These are null unless the binary is a jitdump that has such tables.
  [[nodiscard]] std::shared_ptr<const UnwindTable> load_unwind_table(
      const BinaryIdentity& binary) const;
  [[nodiscard]] std::shared_ptr<const SourceMap> load_source_map(
      const BinaryIdentity& binary) const;
  /// Whether the recording or /tmp has a map for the process. Streamed ones do not count.
  [[nodiscard]] bool has_map(Pid pid) const;
  /// Throws if the file is there and may not be used.
  [[nodiscard]] UniqueFd find_file(const BinaryIdentity& binary) const;

 private:
  [[nodiscard]] bool sees_own_files() const;
  [[nodiscard]] UniqueFd open_own_file(const BinaryIdentity& binary) const;
  [[nodiscard]] UniqueFd with_later_lines(UniqueFd kept, const BinaryIdentity& map) const;
  [[nodiscard]] std::shared_ptr<const JitDump> load_tables(const BinaryIdentity& binary,
                                                           JitTables wanted) const;

  const SymbolOptions& options_;
  const RecordingOrigin& origin_;
};

}  // namespace reperf
